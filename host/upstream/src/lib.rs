//! toolsift-upstream
