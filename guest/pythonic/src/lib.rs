//! The `pythonic` component. Its dialects are in `toolsift-formats`.

toolsift_sdk::export!(toolsift_formats::pythonic::DIALECTS);
