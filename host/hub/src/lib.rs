//! toolsift-hub
