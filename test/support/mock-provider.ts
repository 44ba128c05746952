// A loopback mock of Anthropic, OpenAI Codex (HTTP and WebSocket) and an ntfy topic, for the tests, demo and benchmark.

import { HOUR } from "../../time";
import { startProxy, tls } from "./proxy";
import { anthropic, codex, convertToFrames } from "./wire";

export class MockProvider {
	/** The agents' requests, as { at, status, login, provider, model, transport, body }, without omp's side requests. */
	requests = [];
	/** The time of each usage request. */
	usageRequests = [];
	pushes = [];
	/** Added to the real time, in step with the clock inside omp. */
	offsetMs = 0;
	/** Whether a 429 response states its retry delay. */
	sendsRetryAfter = true;
	/** Simulates a network outage: the proxy drops every connection. */
	offline = false;
	/** Returns the model response to a request that no limit rejects: blocks as in wire.ts, or a Response. */
	reply = _request => ["DONE"];
	/** Each of these can return a Response, which replaces the default one. */
	intercept = _request => undefined;
	interceptUsage = (_payload, _login) => undefined;
	interceptPush = () => undefined;
	getHandshakeHeaders = () => ({});

	#limits = [];
	/** By response id, the messages before it. Within a thread, omp sends only the later messages. */
	#threads = new Map();
	#api = Bun.serve({
		hostname: "127.0.0.1",
		port: 0,
		idleTimeout: 0,
		tls,
		fetch: (request, server) => this.#handleRequest(request, server),
		websocket: { message: (socket, frame) => this.#handleFrame(socket, frame) },
	});
	#ntfy = Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, fetch: request => this.#handlePush(request) });
	#proxy = startProxy(this.#api.port, () => this.offline);
	proxyUrl = `http://127.0.0.1:${this.#proxy.address().port}`;
	ntfyUrl = `http://127.0.0.1:${this.#ntfy.port}/topic`;

	now() {
		return Date.now() + this.offsetMs;
	}

	/** Exhausts `window` ("5h", "7d" or "opus") and returns its reset time. If `rejectsRequests` is false, requests still succeed. */
	limit(durationMs, { window = "5h", login = "a", provider, percent = 100, lateMs = 0, rejectsRequests = true } = {}) {
		const resetsAt = Math.ceil((this.now() + durationMs) / 1000) * 1000;
		this.#limits.push({ window, login, provider, percent, lateMs, rejectsRequests, resetsAt });
		return resetsAt;
	}

	/** Removes every limit, or those of `provider`. */
	lift(provider) {
		this.#limits = provider ? this.#limits.filter(limit => limit.provider !== provider) : [];
	}

	get succeeded() {
		return this.requests.filter(request => request.status === 200);
	}

	get rejected() {
		return this.requests.filter(request => request.status !== 200);
	}

	stop() {
		this.#api.stop(true);
		this.#ntfy.stop(true);
		this.#proxy.close();
	}

	async #handlePush(request) {
		this.pushes.push({ headers: Object.fromEntries(request.headers), body: await request.text() });
		return this.interceptPush() ?? new Response("{}");
	}

	async #handleRequest(request, server) {
		const { hostname, pathname } = new URL(request.url);
		const [provider, wire] = hostname === "chatgpt.com" ? ["openai-codex", codex] : ["anthropic", anthropic];
		const login = request.headers.get("authorization")?.split("-").at(-1);
		if (pathname.endsWith("/usage")) return this.#handleUsageRequest(wire, provider, login);
		if (pathname.endsWith("/rate-limit-reset-credits")) return Response.json({ credits: [], available_count: 0 });
		if (!/\/(messages|responses)$/.test(pathname)) return new Response(null, { status: 404 });
		if (request.headers.get("upgrade") === "websocket") {
			server.upgrade(request, { headers: new Headers(this.getHandshakeHeaders()), data: { provider, login } });
			return undefined;
		}
		const encoding = request.headers.get("content-encoding");
		const body = encoding ? request.body.pipeThrough(new DecompressionStream(encoding)) : request.body;
		return this.#handleModelRequest(wire, { provider, login, transport: "http" }, await new Response(body).json());
	}

	/** Handles a frame of Codex's WebSocket transport like an HTTP request, but sends no response headers. */
	async #handleFrame(socket, frame) {
		const payload = JSON.parse(frame);
		if (payload.type !== "response.create") return;
		const response = await this.#handleModelRequest(codex, { ...socket.data, transport: "websocket" }, payload);
		for (const responseFrame of await convertToFrames(response)) socket.send(responseFrame);
	}

	async #handleUsageRequest(wire, provider, login) {
		const now = this.now();
		this.usageRequests.push(now);
		const payload = wire.usage(window => {
			const limit = this.#getLimits(provider, login).findLast(entry => entry.window === window && entry.resetsAt > now);
			const defaults =
				window === "5h" ? { percent: 12, resetsAt: now + 4 * HOUR } : { percent: 31, resetsAt: now + 99 * HOUR };
			const { percent, resetsAt } = limit ?? defaults;
			// The real endpoint's reset times have sub-second jitter.
			return { percent, resetsAt: resetsAt - Math.random() * 900 };
		});
		return (await this.interceptUsage(payload, login)) ?? Response.json(payload);
	}

	#getLimits(provider, login) {
		return this.#limits.filter(limit => limit.login === login && (limit.provider ?? provider) === provider);
	}

	async #handleModelRequest(wire, origin, payload) {
		const { model, tools = [], thread } = payload;
		if (thread?.previous_message_id) payload.messages.unshift(...(this.#threads.get(thread.previous_message_id) ?? []));
		const request = { ...origin, at: this.now(), model, body: JSON.stringify(payload), byAgent: tools.length > 1 };
		const [activeLimit] = this.#getLimits(origin.provider, origin.login)
			.filter(limit => limit.rejectsRequests && limit.resetsAt + limit.lateMs > request.at)
			.filter(limit => limit.window !== "opus" || model.includes("opus"))
			.sort((a, b) => a.resetsAt - b.resetsAt);
		const retryAfterMs = activeLimit && this.sendsRetryAfter ? Math.max(0, activeLimit.resetsAt - request.at) : 0;
		const createReply = () => (request.byAgent ? this.reply(request) : ["A summary."]);
		const result =
			(await this.intercept(request)) ??
			(activeLimit ? wire.createLimitResponse(retryAfterMs, request.at) : await createReply());
		const response = result instanceof Response ? result : wire.createResponse(result);
		this.#threads.set(response.headers.get("request-id"), payload.messages);
		if (request.byAgent) this.requests.push({ ...request, status: response.status });
		return response;
	}
}
