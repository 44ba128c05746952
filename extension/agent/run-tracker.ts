// Derives the result of each request and run of one agent from omp's events.

import type { AssistantMessage } from "@oh-my-pi/pi-ai";
import { type Failure, getRetryAfterTime, isQuotaError, isSameModel, type ModelRef } from "../../predicate";
import type { AgentEvent } from "../../session/events";
import { formatExcerpt } from "../../text";
import { MINUTE } from "../../time";
import { createFailure, isEmptyResponse } from "../omp/failures";
import { getRunMode, type Host, isSingleRun } from "../omp/host";

/** The result of the latest request. */
type RequestResult =
	| { kind: "none" }
	| { kind: "completed"; text: string; message: AssistantMessage }
	| { kind: "aborted" }
	/** The failure has not been emitted yet. */
	| { kind: "failed"; failure: Failure; message: AssistantMessage }
	| { kind: "emittedFailure" }
	/** The user has stopped the run since it failed. */
	| { kind: "interruptedFailure" };

type FailedEvent = Extract<AgentEvent, { type: "failed" }>;

/** How long omp avoids a model whose error states no retry delay. */
const OMP_COOLDOWN_MS = 30 * MINUTE;

const getTextBlocks = ({ content }: AssistantMessage): string[] =>
	content.flatMap(block => (block.type === "text" ? block.text : []));

export class RunTracker {
	/** The run has ended, but omp keeps it open for a background job. */
	isAwaitingJobs = false;
	requestedAt = 0;
	#result: RequestResult = { kind: "none" };
	#byUser = false;
	/** The failures after which omp switched to the next model of its fallback chain. */
	#fallbackFailures: Failure[] = [];
	/** The text of a truncated response whose continuation has not arrived. */
	#truncatedText = "";

	constructor(private readonly host: Host) {}

	get hasJustFailed(): boolean {
		return this.#result.kind === "failed" || this.#result.kind === "emittedFailure";
	}

	get hasFailedOnFallback(): boolean {
		return this.hasJustFailed && this.#fallbackFailures.length > 0;
	}

	get isAtLimit(): boolean {
		return this.#result.kind === "failed" && isQuotaError(this.#result.failure);
	}

	get fellBackFrom(): ModelRef[] {
		return this.#fallbackFailures;
	}

	/** Whether omp ended the run between a tool call and the next request. A `yield` and a plan do so by design. */
	get isIncomplete(): boolean {
		if (this.#result.kind !== "completed" || this.#result.message.stopReason !== "toolUse") return false;
		const yields = this.#result.message.content.some(block => block.type === "toolCall" && block.name === "yield");
		return !yields && this.host.ctx.sessionModes?.getState().plan.status !== "active";
	}

	handleRequestStart(): void {
		this.requestedAt = Date.now();
		this.isAwaitingJobs = false;
		if (this.#result.kind === "interruptedFailure") this.#result = { kind: "none" };
	}

	handleUserMessage(): void {
		this.#byUser = true;
		this.#truncatedText = "";
	}

	handleResponse(message: AssistantMessage): AgentEvent | undefined {
		const { stopReason, content, provider, model } = message;
		const target = { provider, model };
		this.#fallbackFailures = this.#fallbackFailures.filter(failure => !isSameModel(failure, target));
		if (stopReason === "error") {
			this.#result = { kind: "failed", failure: createFailure(this.host, message, Date.now()), message };
			return undefined;
		}
		this.#removeExpiredFailures();
		const text = formatExcerpt(getTextBlocks(message).join(" "));
		this.#result = stopReason === "aborted" ? { kind: "aborted" } : { kind: "completed", text, message };
		if (stopReason === "aborted" ? content.length === 0 : isEmptyResponse(message)) return undefined;
		this.#printTruncatedText(message);
		return { type: "requestSucceeded", target, byUser: this.#byUser, isTruncated: stopReason === "length" };
	}

	/** Keeps a failure that the user has stopped from starting a wait. omp can signal one stop several times. */
	handleInterrupt(): AgentEvent | undefined {
		if (this.#result.kind === "interruptedFailure") return undefined;
		if (this.hasJustFailed) this.#result = { kind: "interruptedFailure" };
		return { type: "interrupted" };
	}

	handleFallback(): void {
		if (this.#result.kind === "failed") this.#fallbackFailures.push(this.#result.failure);
	}

	/** If the context is full and the compaction fails, the compaction's error is the run's failure. */
	handleCompactionEnd(errorMessage: string | undefined): void {
		const result = this.#result;
		if (!errorMessage || !("message" in result)) return;
		if (result.kind === "completed" && result.message.stopReason !== "length") return;
		const failed = this.#createFailedResult(result.message, errorMessage);
		if (failed.failure.kind !== "other") this.#result = failed;
	}

	handleOmpRetry(delayMs: number): AgentEvent | undefined {
		const failures = this.#takeFailures(false);
		return failures && { type: "ompRetryScheduled", failures, until: Date.now() + delayMs };
	}

	/** omp's retries can also end on a response that is not an error, as they do after several empty ones. */
	handleRetriesExhausted(finalError = ""): FailedEvent | undefined {
		if (this.#result.kind === "completed") {
			const { message } = this.#result;
			const kind = isEmptyResponse(message) ? "emptyResponse" : undefined;
			this.#result = this.#createFailedResult(message, finalError, kind);
		}
		// omp now removes an empty response from the branch, with any entry after it. The run's end emits that failure.
		const isEmpty = this.#result.kind === "failed" && this.#result.failure.kind === "emptyResponse";
		return isEmpty ? undefined : this.#takeFailedEvent(false);
	}

	/** Returns the failure of a run that omp does not continue. Of omp's signals for one run, only the first gets it. */
	takeRunFailure(): FailedEvent | undefined {
		if (this.#result.kind === "completed" && this.#result.message.stopReason === "length") {
			const { message } = this.#result;
			this.#truncatedText = getTextBlocks(message).join("\n");
			this.#result = this.#createFailedResult(message, "", "truncation");
		}
		return this.#takeFailedEvent(true);
	}

	/** Returns the text of the last response, if it was complete, and whether the run was aborted. */
	handleRunEnd(next: Extract<AgentEvent, { type: "runEnded" }>["next"]): { answer?: string; wasAborted: boolean } {
		const result = this.#result;
		this.isAwaitingJobs = next === "awaitJobs";
		if (next !== "continue") this.#byUser = false;
		if (next === "nothing" && !this.hasJustFailed) this.#result = { kind: "none" };
		return { answer: result.kind === "completed" ? result.text : undefined, wasAborted: result.kind === "aborted" };
	}

	/** `omp -p` prints only the last response, so the truncated text that `continuation` follows is printed here. */
	#printTruncatedText(continuation: AssistantMessage): void {
		const text = this.#truncatedText;
		this.#truncatedText = "";
		if (!text || continuation.stopReason === "toolUse" || this.host.ctx.agent.kind !== "main") return;
		if (getRunMode(this.host) !== "print") return;
		process.stdout.write(`${this.host.modules.utils?.sanitizeText(text) ?? text}\n`);
	}

	/** A model whose cooldown has ended stays listed until omp has had a new run in which to revert to it. */
	#removeExpiredFailures(): void {
		const getCooldownEnd = (failure: Failure) => getRetryAfterTime(failure) ?? failure.at + OMP_COOLDOWN_MS;
		this.#fallbackFailures = this.#fallbackFailures.filter(failure => getCooldownEnd(failure) > Date.now());
	}

	#createFailedResult(
		response: AssistantMessage,
		errorMessage: string,
		kind?: Failure["kind"],
	): Extract<RequestResult, { kind: "failed" }> {
		const message = { ...response, errorMessage, errorStatus: undefined, errorId: undefined };
		const failure = createFailure(this.host, { ...message, stopReason: "error" }, Date.now(), kind);
		return { kind: "failed", failure, message };
	}

	#takeFailedEvent(hasUntriedCredentials: boolean): FailedEvent | undefined {
		const failures = this.#takeFailures(hasUntriedCredentials);
		if (!failures) return undefined;
		this.#removeExpiredFailures();
		return { type: "failed", failures, byUser: this.#byUser, isSingleRun: isSingleRun(this.host) };
	}

	#takeFailures(hasUntriedCredentials: boolean): Failure[] | undefined {
		if (this.#result.kind !== "failed") return undefined;
		const last = { ...this.#result.failure, hasUntriedCredentials };
		this.#result = { kind: "emittedFailure" };
		return [...this.#fallbackFailures.filter(failure => !isSameModel(failure, last)), last];
	}
}
