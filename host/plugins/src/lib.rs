//! toolsift
