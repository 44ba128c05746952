// Gives a resume the compaction that omp gives to a user's message once the prompt cache has expired.
//
// Every kind of resume passes a request gate: our message, a retried turn, a held request and omp's own retry. If a
// compaction is due there, the request is dropped and the same run continues with a turn that omp compacts for.

import { addRequestGate, getAbortSignal, isSessionClosing } from "../omp/agent-session";
import { hasCredential, isCompactionDue, queueCompactionTurn, waitForLoopEnd } from "../omp/compaction";
import { type Host, logError, runOrLogError } from "../omp/host";
import type { SessionConnection } from "./connection";

export class ResumeCompactor {
	#removeGate?: () => void;
	/** Set from the dropped request until the next request or the end of the run. */
	#compaction?: { abortSignal?: AbortSignal };

	/** `onAbort` is called if the run is aborted during the compaction, for which omp raises no event. */
	constructor(
		private readonly host: Host,
		private readonly connection: SessionConnection,
		private readonly onAbort: () => void,
	) {}

	get isCompacting(): boolean {
		return this.#compaction !== undefined;
	}

	/** Checks the agent's next request. omp calls gates in order of registration, so a held request is checked on release. */
	checkNextRequest(): void {
		this.endCompaction();
		this.#removeGate ??= addRequestGate(this.host, async signal => {
			this.#detachGate();
			if (!(await this.#isDue()) || signal?.aborted) return true;
			this.#startCompaction();
			return false;
		});
	}

	/** Whether a resume needs a compaction first. Without an episode, a request is not a resume. Never rejects. */
	async #isDue(): Promise<boolean> {
		try {
			return isCompactionDue(this.host) && (await this.connection.isWaiting()) && (await hasCredential(this.host));
		} catch (error) {
			logError(this.host, "check whether a compaction is due", error);
			return false;
		}
	}

	/** Starts the turn that compacts the context and then sends the resume's request. */
	#startCompaction(): void {
		queueCompactionTurn(this.host, this.connection.getConfig()?.message ?? "");
		this.#compaction = { abortSignal: getAbortSignal(this.host) };
		this.#compaction.abortSignal?.addEventListener("abort", this.#handleAbort);
	}

	/** omp prepares the compaction turn while the loop of the dropped request is still stopping. This delays it. */
	waitUntilReady(): Promise<void> {
		return waitForLoopEnd(this.host);
	}

	endCompaction(): void {
		this.#compaction?.abortSignal?.removeEventListener("abort", this.#handleAbort);
		this.#compaction = undefined;
	}

	close(): void {
		this.#detachGate();
		this.endCompaction();
	}

	#detachGate(): void {
		this.#removeGate?.();
		this.#removeGate = undefined;
	}

	readonly #handleAbort = (): void => {
		this.endCompaction();
		if (!isSessionClosing(this.host)) runOrLogError(this.host, "report an abort", this.onAbort);
	};
}
