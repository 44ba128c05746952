import * as errors from "@oh-my-pi/pi-ai/error";
import { expect, test } from "vitest";
import { createFailure, isEmptyResponse } from "../../extension/omp/failures";

const HOST = {
	ctx: { modelRegistry: { authStorage: {} }, sessionManager: { getSessionId() {} } },
	modules: { errors },
};
const ANTHROPIC = "anthropic-messages";
const OPENAI = "openai-completions";
const formatJsonError = (status, message) => `${status} ${JSON.stringify({ type: "error", error: { message } })}`;

test.each([
	[ANTHROPIC, 429, formatJsonError(429, "Your monthly spend limit would be exceeded."), "billingCap"],
	[ANTHROPIC, 400, formatJsonError(400, "Your credit balance is too low."), "billingCap"],
	[OPENAI, 402, "402 Payment required", "billingCap"],
	[ANTHROPIC, 429, formatJsonError(429, "Too many tokens per day."), "limit"],
	[ANTHROPIC, 401, formatJsonError(401, "This access token was revoked."), "credential"],
	[ANTHROPIC, 403, formatJsonError(403, "OAuth token has been revoked"), "credential"],
	[ANTHROPIC, 403, formatJsonError(403, "Forbidden"), "other"],
	[ANTHROPIC, 403, "403 Attention Required!", "transient"],
	[OPENAI, 403, "403 status code (no body)", "transient"],
	[OPENAI, 403, "403 403 Forbidden", "transient"],
	[OPENAI, 403, "403 Country not supported (type=request_forbidden)", "other"],
	[OPENAI, 403, "403 Your input was flagged", "other"],
	["openai-codex-responses", 403, "<html><title>Blocked</title></html>", "transient"],
	["google-generative-ai", 403, "Google API error (403): Unknown error", "transient"],
	["google-generative-ai", 403, "Google API error (403): The caller does not have permission", "other"],
])("an error of %s with status %i and text %j is of kind %s", (api, errorStatus, errorMessage, kind) => {
	expect(createFailure(HOST, { api, provider: "test", model: "large", errorStatus, errorMessage }, 0).kind).toBe(kind);
});

test.each([
	["stop", [], true],
	["stop", [{ type: "text", text: " \n" }], true],
	["stop", [{ type: "thinking", thinking: "Well" }], true],
	["stop", [{ type: "thinking", thinking: "Well", thinkingSignature: "signed" }], false],
	["toolUse", [{ type: "toolCall" }], false],
	["length", [], false],
])("a response with stop reason %s and content %j is empty: %s", (stopReason, content, isEmpty) => {
	expect(isEmptyResponse({ stopReason, content })).toBe(isEmpty);
});
