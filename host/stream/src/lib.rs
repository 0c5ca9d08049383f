//! toolsift-stream
