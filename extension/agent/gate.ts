// Holds an agent's next request, which keeps its run open for the duration of a wait.

import { HOUR, SECOND } from "../../time";

/** `stop` drops the request, so that the run ends on its last message. */
export type GateResult = "proceed" | "stop" | "aborted";

type GateState =
	| { kind: "open" }
	/** The next request will be held. */
	| { kind: "closed" }
	| { kind: "holding"; release(result: GateResult): void }
	/** The wait ended before its request arrived. The state expires, so that it cannot stop a later run. */
	| { kind: "rejecting"; expiresAt: number };

/** Maximum ms from the end of one run to the first request of the next. */
export const REQUEST_ARRIVAL_TIMEOUT_MS = 5 * SECOND;

export class RequestGate {
	#state: GateState = { kind: "open" };

	/** `now` is a monotonic clock, in ms. */
	constructor(private readonly now: () => number = () => performance.now()) {}

	get kind(): GateState["kind"] {
		const state = this.#state;
		return state.kind === "rejecting" && this.now() > state.expiresAt ? "open" : state.kind;
	}

	close(): void {
		if (this.#state.kind !== "holding") this.#state = { kind: "closed" };
	}

	open(): void {
		if (this.#state.kind === "holding") this.#state.release("proceed");
		this.#state = { kind: "open" };
	}

	reject(): void {
		if (this.#state.kind === "holding") this.#state.release("stop");
		else if (this.#state.kind === "closed")
			this.#state = { kind: "rejecting", expiresAt: this.now() + REQUEST_ARRIVAL_TIMEOUT_MS };
	}

	async admitRequest(signal?: AbortSignal): Promise<GateResult> {
		const { kind } = this;
		if (kind === "closed" && !signal?.aborted) return this.#holdRequest(signal);
		this.#state = { kind: "open" };
		if (kind === "closed") return "aborted";
		return kind === "rejecting" ? "stop" : "proceed";
	}

	#holdRequest(signal: AbortSignal | undefined): Promise<GateResult> {
		const { promise, resolve } = Promise.withResolvers<GateResult>();
		// omp's managed timers do not keep the process alive.
		const keepAliveTimer = setInterval(() => {}, HOUR);
		const onAbort = () => release("aborted");
		const release = (result: GateResult) => {
			this.#state = { kind: "open" };
			clearInterval(keepAliveTimer);
			signal?.removeEventListener("abort", onAbort);
			resolve(result);
		};
		signal?.addEventListener("abort", onAbort);
		this.#state = { kind: "holding", release };
		return promise;
	}
}
