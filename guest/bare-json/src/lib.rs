//! The `bare-json` component. Its dialects are in `toolsift-formats`.

toolsift_sdk::export!(toolsift_formats::bare_json::DIALECTS);
