//! toolsift-chat
