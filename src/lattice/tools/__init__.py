"""Tool adapters. Each meets `BoundTool`."""
