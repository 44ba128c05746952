// The providers' wire formats. A reply is a list of blocks: a string for text, or { tool, input } for a tool call.

export const LIMIT_TEXT = "This request would exceed your account's rate limit. Please try again later.";

function createEventStream(events, headers = {}) {
	const body = events.map(event => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
	return new Response(body, { headers: { "content-type": "text/event-stream", ...headers } });
}

export function createHttpError(status, message, headers = {}) {
	const type = { 400: "invalid_request_error", 429: "rate_limit_error" }[status] ?? "api_error";
	return Response.json(
		{ type: "error", error: { type, message } },
		{ status, headers: { "x-should-retry": "false", ...headers } },
	);
}

/** A limit that is worded as a billing cap. */
export const createSpendLimitError = () => createHttpError(429, "Your monthly spend limit would be exceeded.");

/** The HTML 403 of a proxy in front of the provider. */
export function createProxyError() {
	const page = "<!DOCTYPE html><html><head><title>Just a moment</title></head></html>";
	return new Response(page, { status: 403, headers: { "content-type": "text/html" } });
}

export const createTruncatedResponse = text => anthropic.createResponse([text], { stopReason: "max_tokens" });

/** Anthropic's response headers for its 5-hour window. */
export const createUtilizationHeaders = (usedFraction, resetsAt) => ({
	"anthropic-ratelimit-unified-5h-utilization": String(usedFraction),
	"anthropic-ratelimit-unified-5h-reset": String(Math.floor(resetsAt / 1000)),
});

export const anthropic = {
	/** `streamError` ends the stream with an error event: a rate limit if it is true, or else the error given. */
	createResponse(blocks, { streamError = false, tokens = 10, headers = {}, stopReason } = {}) {
		const usage = { input_tokens: tokens, output_tokens: 5 };
		const message = { id: `msg_${crypto.randomUUID()}`, type: "message", role: "assistant", content: [], usage };
		const content = blocks.flatMap((block, index) => {
			const isText = typeof block === "string";
			const call = {
				type: "tool_use",
				id: `toolu_${crypto.randomUUID().slice(-12)}`,
				name: `_${block.tool}`,
				input: {},
			};
			const json = JSON.stringify({ i: "Working", ...block.input });
			return [
				{ type: "content_block_start", index, content_block: isText ? { type: "text", text: "" } : call },
				{
					type: "content_block_delta",
					index,
					delta: isText ? { type: "text_delta", text: block } : { type: "input_json_delta", partial_json: json },
				},
				{ type: "content_block_stop", index },
			];
		});
		const delta = { stop_reason: stopReason ?? (blocks.some(block => block.tool) ? "tool_use" : "end_turn") };
		const finalEvents = streamError
			? [
					{
						type: "error",
						error: streamError === true ? { type: "rate_limit_error", message: LIMIT_TEXT } : streamError,
					},
				]
			: [{ type: "message_delta", delta, usage }, { type: "message_stop" }];
		return createEventStream([{ type: "message_start", message }, ...content, ...finalEvents], {
			"request-id": message.id,
			...headers,
		});
	},

	createLimitResponse(retryAfterMs) {
		return createHttpError(
			429,
			LIMIT_TEXT,
			retryAfterMs ? { "retry-after": String(Math.ceil(retryAfterMs / 1000)) } : {},
		);
	},

	usage(getWindow) {
		const createBucket = ({ percent, resetsAt }) => ({
			utilization: percent,
			resets_at: resetsAt ? new Date(resetsAt).toISOString() : null,
		});
		return {
			five_hour: createBucket(getWindow("5h")),
			seven_day: createBucket(getWindow("7d")),
			seven_day_opus: createBucket(getWindow("opus")),
		};
	},
};

function createCodexTextEvents(text) {
	const item = { type: "message", id: `msg_${crypto.randomUUID()}`, role: "assistant" };
	const part = { type: "output_text", text, annotations: [] };
	return [
		{ type: "response.output_item.added", item: { ...item, content: [] } },
		{ type: "response.content_part.added", part: { ...part, text: "" } },
		{ type: "response.output_text.delta", delta: text },
		{ type: "response.output_item.done", item: { ...item, status: "completed", content: [part] } },
	];
}

function createCodexToolEvents({ tool, input }) {
	const item = {
		type: "function_call",
		id: `fc_${crypto.randomUUID()}`,
		call_id: `call_${crypto.randomUUID()}`,
		name: tool,
		arguments: JSON.stringify({ i: "Working", ...input }),
	};
	return [
		{ type: "response.output_item.added", item: { ...item, arguments: "" } },
		{ type: "response.output_item.done", item },
	];
}

/** Codex's headers for its 5-hour window, on an HTTP response or a WebSocket handshake. */
export const createCodexUtilizationHeaders = (usedPercent, resetsAt) => ({
	"x-codex-primary-used-percent": String(usedPercent),
	"x-codex-primary-window-minutes": "300",
	"x-codex-primary-reset-at": String(Math.floor(resetsAt / 1000)),
});

/** Converts one of Codex's HTTP responses to the WebSocket frames with the same content. */
export async function convertToFrames(response) {
	if (!response.ok) return [JSON.stringify({ ...(await response.json()), type: "error", status: response.status })];
	return [...(await response.text()).matchAll(/^data: (.*)$/gm)].map(([, event]) => event);
}

export const codex = {
	createResponse([block], { headers } = {}) {
		const completed = { status: "completed", usage: { input_tokens: 10, output_tokens: 5 } };
		const events = typeof block === "string" ? createCodexTextEvents(block) : createCodexToolEvents(block);
		return createEventStream([...events, { type: "response.completed", response: completed }], headers);
	},

	createLimitResponse(retryAfterMs, now) {
		const resets_at = retryAfterMs ? Math.round((now + retryAfterMs) / 1000) : undefined;
		const error = { type: "usage_limit_reached", message: "The usage limit has been reached", resets_at };
		return Response.json({ error }, { status: 429 });
	},

	usage(getWindow) {
		const [primary_window, secondary_window] = [
			[getWindow("5h"), 5 * 3600],
			[getWindow("7d"), 7 * 86_400],
		].map(([{ percent, resetsAt }, seconds]) => ({
			used_percent: percent,
			limit_window_seconds: seconds,
			reset_at: Math.round(resetsAt / 1000),
		}));
		const limit_reached = Math.max(primary_window.used_percent, secondary_window.used_percent) >= 100;
		return {
			plan_type: "plus",
			rate_limit: { allowed: !limit_reached, limit_reached, primary_window, secondary_window },
		};
	},
};
