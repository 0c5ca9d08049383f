//! toolsift-cli
