//! The `invoke-xml` component. Its dialects are in `toolsift-formats`.

toolsift_sdk::export!(toolsift_formats::invoke_xml::DIALECTS);
