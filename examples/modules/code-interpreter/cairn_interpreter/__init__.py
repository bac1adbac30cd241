"""The server behind `run_code` in E2B's code-interpreter SDKs."""
