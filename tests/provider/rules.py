"""What each service rejects or ignores, by its own docs and its users' reports."""

_CHAT = "model messages stream stream_options temperature top_p n stop tools tool_choice"
_CHAT += " response_format max_tokens max_completion_tokens seed reasoning_effort"
_CLAUDE = "messages system max_tokens temperature tools tool_choice stop_sequences"
_KEYS = {
    "anthropic": f"{_CLAUDE} model stream cache_control",
    "bedrock": f"{_CLAUDE} anthropic_version inferenceConfig toolConfig",
    "gemini": "contents systemInstruction generationConfig safetySettings tools toolConfig",
    "gemini-compatible": _CHAT,
    "groq": f"{_CHAT} reasoning_format service_tier",
    "mistral": "model messages stream temperature top_p max_tokens tools tool_choice",
    "responses": "model input instructions stream temperature max_output_tokens tools",
}


def objection(service, path, request):
    given = {key for key, value in request.items() if value is not None}
    model, top = request.get("model", ""), request.get("top_logprobs") or 0
    if unknown := service in _KEYS and given - {*_KEYS[service].split()}:
        return f"Unknown name {', '.join(sorted(unknown))}: cannot find field."
    if {"max_tokens", "max_completion_tokens"} <= given:
        return "Setting 'max_tokens' and 'max_completion_tokens' at once is not supported."
    if top > 5 and ("/deployments/" in path or model == "gpt-5.4-mini"):
        return "Invalid value for 'top_logprobs': must be less than or equal to 5."
    refused = (
        given & {"temperature", "logprobs", "max_tokens", "stop"}
        if service == "reasoning"
        else None
    )
    if refused:
        return f"Unsupported parameter: '{min(refused)}' is not supported with this model."
    if service == "terse" and "logprobs" in given:
        return "Invalid request."
    if "no-cache" in path and "cachePoint" in str(request):
        return "You invoked an unsupported model or your request did not allow prompt caching."
    return None


def _replaced_by(logprobs):
    return lambda body: body["choices"][0].update(logprobs=logprobs)


def _all_or_nothing(body):
    for position in (body["choices"][0]["logprobs"] or {"content": []})["content"]:
        position["logprob"] = 0
        for rival in position["top_logprobs"]:
            rival["logprob"] = 0 if rival["token"] == position["token"] else -9999


LOGPROB_QUIRKS = {
    "claude-compatible": _replaced_by(None),
    "together": _replaced_by({"tokens": ["Found"], "token_logprobs": [-0.1]}),
    "deepseek": _all_or_nothing,
}
