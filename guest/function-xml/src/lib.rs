//! The `function-xml` component. Its dialects are in `toolsift-formats`.

toolsift_sdk::export!(toolsift_formats::function_xml::DIALECTS);
