//! toolsift-engine
