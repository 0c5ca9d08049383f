//! The `header-json` component. Its dialects are in `toolsift-formats`.

toolsift_sdk::export!(toolsift_formats::header_json::DIALECTS);
