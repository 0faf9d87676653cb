//! oacp
