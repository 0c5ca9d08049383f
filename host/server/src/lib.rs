//! toolsift-server
