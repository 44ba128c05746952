// Detects an abort between a failed request and the end of its run, or its next held request. No response is streaming
// then, so omp raises no event for it.

import { getAbortSignal, isInternalAbort } from "../omp/agent-session";
import { type Host, runOrLogError } from "../omp/host";

export class AbortListener {
	#signal?: AbortSignal;

	constructor(
		private readonly host: Host,
		private readonly onAbort: () => void,
	) {}

	/** Captures the abort signal before the request, because an abort replaces it and can precede the failure event. */
	captureSignal(): void {
		this.stop();
		this.#signal = getAbortSignal(this.host);
	}

	startListening(): void {
		if (this.#signal?.aborted) this.#handleAbort();
		else this.#signal?.addEventListener("abort", this.#handleAbort);
	}

	stop(): void {
		this.#signal?.removeEventListener("abort", this.#handleAbort);
		this.#signal = undefined;
	}

	readonly #handleAbort = (): void => {
		this.stop();
		if (!isInternalAbort(this.host)) runOrLogError(this.host, "report an abort", this.onAbort);
	};
}
