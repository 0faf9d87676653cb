//! Being delegated to: the agent side of the OACP file contract.
