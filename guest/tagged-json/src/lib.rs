//! The `tagged-json` component. Its dialects are in `toolsift-formats`.

toolsift_sdk::export!(toolsift_formats::tagged_json::DIALECTS);
