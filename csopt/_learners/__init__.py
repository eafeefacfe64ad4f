"""The built-in backends. Each is registered by entry point, and loads only when named."""
