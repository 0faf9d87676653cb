# shellcheck shell=bash
# A real client of the Agent Client Protocol, and the official schema with its validator.
npm_install acpx@0.19.1 @agentclientprotocol/sdk@2.12.1
pip_install jsonschema==4.26.0
