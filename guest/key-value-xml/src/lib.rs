//! The `key-value-xml` component. Its dialects are in `toolsift-formats`.

toolsift_sdk::export!(toolsift_formats::key_value_xml::DIALECTS);
