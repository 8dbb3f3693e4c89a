"""Models behind a LangChain client: hosted APIs and servers such as Ollama."""
