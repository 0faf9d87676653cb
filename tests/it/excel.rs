//! excel
