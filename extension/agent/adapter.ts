// Adapter for one omp agent, main or sub: converts omp events to `AgentEvent`s and executes `AgentCommand`s.

import type { AgentMessage } from "@oh-my-pi/pi-agent-core";
import type { AssistantMessage } from "@oh-my-pi/pi-ai";
import type { AfterProviderResponseEvent, AgentEndEvent, ExtensionContext } from "@oh-my-pi/pi-coding-agent";
import type { AgentCommand } from "../../episode/state";
import { type Block, getUnblockedModels, isRetryable } from "../../predicate";
import type { AgentEvent } from "../../session/events";
import { SECOND } from "../../time";
import { addRequestGate, clearOmpQueue, endRetrySleep, isInternalAbort } from "../omp/agent-session";
import { isCompactionTurn } from "../omp/compaction";
import { endCooldowns } from "../omp/fallback";
import { ensureSessionFile, type Host, isSingleRun, logError, runOrLogError } from "../omp/host";
import { createCompletedResponse } from "../omp/usage";
import { getMessagePattern, isFromUser } from "../transcript";
import { AbortListener } from "./abort-listener";
import type { SessionConnection } from "./connection";
import { DialogTracker } from "./dialog-tracker";
import { type GateResult, REQUEST_ARRIVAL_TIMEOUT_MS, RequestGate } from "./gate";
import { LoopTracker } from "./loop-tracker";
import { ProgressTracker } from "./progress-tracker";
import { ResumeCompactor } from "./resume-compactor";
import { formatResumeMessage, GateResumer, MessageResumer, type Resumer, startHiddenTurn } from "./resumers";
import { RunTracker } from "./run-tracker";

export class AgentAdapter {
	readonly runs: RunTracker;
	readonly loop: LoopTracker;
	readonly dialogs: DialogTracker;
	readonly progress: ProgressTracker;
	readonly #gate = new RequestGate();
	readonly #abortListener: AbortListener;
	readonly #compactor: ResumeCompactor;
	readonly #gateResumer: Resumer;
	readonly #messageResumer: Resumer;
	#removeGate?: () => void;
	#runRequestCount = 0;
	/** Set when `takeOver` cancels omp's retry, which omp reports with the same event as Esc. */
	#isTakingOver = false;

	constructor(
		private readonly host: Host,
		private readonly connection: SessionConnection,
	) {
		this.runs = new RunTracker(host);
		this.loop = new LoopTracker(host, () => this.runs.hasJustFailed);
		this.dialogs = new DialogTracker(host, event => connection.emit(event));
		this.progress = new ProgressTracker(host, event => connection.emit(event));
		this.#abortListener = new AbortListener(host, () => this.#handleInterrupt());
		this.#compactor = new ResumeCompactor(host, connection, () => this.#emitIfDefined(this.runs.handleInterrupt()));
		this.#gateResumer = new GateResumer(host, this.runs, this.#gate);
		this.#messageResumer = new MessageResumer(host, this.runs, this.loop);
	}

	/** The resume strategy. A pause holds a request at the gate, so it uses the gate in every mode. */
	get resumer(): Resumer {
		return isSingleRun(this.host) || this.#gate.kind !== "open" ? this.#gateResumer : this.#messageResumer;
	}

	/** Registers the request gate if a run may need it. omp reads its gates when a run starts. */
	installGate(): void {
		if (!isSingleRun(this.host) && !this.connection.getConfig()?.checksRequests) return;
		this.#removeGate ??= addRequestGate(this.host, signal => this.#gateRequest(signal));
	}

	executeCommand(command: AgentCommand): void {
		if (command.type === "resume") this.#resume(command.attemptedBlocks, command.lostSubagentIds);
		else if (command.type === "release") this.resumer.release();
		else if (command.type === "takeOver") this.#takeOver();
		else if (command.type === "answerApproval") this.dialogs.answerApproval(command.commandId, command.answer);
		else this.#abort();
	}

	close(): void {
		this.#gate.reject();
		this.#removeGate?.();
		this.#abortListener.stop();
		this.#compactor.close();
	}

	async handlePrompt(prompt: string): Promise<undefined> {
		if (this.#compactor.isCompacting) await this.#compactor.waitUntilReady();
		else this.loop.handlePrompt(prompt);
	}

	/** Esc aborts only the compaction, after which omp would send the resume uncompacted, so the run is aborted too. */
	handleCompactionEnd({ aborted, errorMessage }: { aborted: boolean; errorMessage?: string }): void {
		if (!this.#compactor.isCompacting) this.runs.handleCompactionEnd(errorMessage);
		else if (aborted) this.#abort();
	}

	handleRunStart(): void {
		this.#runRequestCount = 0;
		this.connection.emit({ type: "runStarted", isUserPrompt: this.loop.isUserPrompt, prompt: this.loop.promptStart });
	}

	handleRequestStart(): void {
		this.#compactor.endCompaction();
		this.runs.handleRequestStart();
		this.#abortListener.captureSignal();
	}

	handleProviderResponse(
		{ status, headers, credentialId }: AfterProviderResponseEvent,
		model: ExtensionContext["model"],
	): void {
		if (!model || status >= 300) return;
		const { requestedAt } = this.runs;
		const stage = status === 101 ? "handshake" : "headers";
		const response = { stage, provider: model.provider, model: model.id, headers, credentialId, requestedAt } as const;
		this.connection.emit({ type: "responded", response });
	}

	handleMessageEnd(message: AgentMessage): void {
		if (message.role === "assistant") this.#handleAssistantMessage(message);
		const isUserMessage = isFromUser(message) && !isCompactionTurn(message) && !this.loop.isIteration;
		if (this.host.ctx.agent.kind === "sub" || !isUserMessage) return;
		this.runs.handleUserMessage();
		// omp creates no session file before the first response, so a crash until then would lose the prompt.
		if (!isSingleRun(this.host)) void ensureSessionFile(this.host);
		this.connection.emit({ type: "userMessage", text: getMessagePattern(message) });
	}

	handleRetryStart(delayMs: number): void {
		this.#compactor.checkNextRequest();
		this.#emitIfDefined(this.runs.handleOmpRetry(delayMs));
	}

	async handleRetryEnd({ success, finalError }: { success: boolean; finalError?: string }): Promise<void> {
		if (finalError === "Retry cancelled") this.#handleInterrupt();
		else if (!success) {
			await this.#handleFailure(this.runs.handleRetriesExhausted(finalError), "awaited");
		}
	}

	async handleSessionStop(): Promise<undefined> {
		await this.#handleFailure(this.runs.takeRunFailure(), "awaited");
	}

	handleRunEnd({ willContinue, awaitingAsyncWork }: AgentEndEvent): void {
		const next = awaitingAsyncWork ? "awaitJobs" : willContinue ? "continue" : "nothing";
		// omp recovers from many errors by itself, for example by compacting, but never from a usage limit.
		if (next !== "continue" || this.runs.isAtLimit) void this.#handleFailure(this.runs.takeRunFailure(), "unawaited");
		const isIncomplete = next === "nothing" && this.runs.isIncomplete && !isInternalAbort(this.host);
		const { answer, wasAborted } = this.runs.handleRunEnd(next);
		this.loop.handleRunEnd();
		if (next !== "continue") this.#compactor.endCompaction();
		if (next !== "continue") this.progress.reset();
		if (this.#gate.kind !== "closed") this.#abortListener.stop();
		if (wasAborted && next !== "continue") this.#handleInterrupt();
		this.connection.emit({ type: "runEnded", responseText: answer, isIncomplete, next });
		if (answer !== undefined && this.loop.isPausedByFailure)
			this.host.ctx.setTimeout(() => this.#restartLoop(), SECOND);
	}

	/** Restarts a paused loop after another run has ended the wait. omp rejects this while a run is active. */
	#restartLoop(): void {
		if (this.loop.isPausedByFailure && !this.resumer.isBusy()) this.#resume([]);
	}

	#emitIfDefined(event: AgentEvent | undefined): void {
		if (event) this.connection.emit(event);
	}

	#handleAssistantMessage(message: AssistantMessage): void {
		const response = createCompletedResponse(message, this.runs.requestedAt);
		if (response) this.connection.emit({ type: "responded", response });
		this.#emitIfDefined(this.runs.handleResponse(message));
		if (this.runs.hasJustFailed) this.#abortListener.startListening();
	}

	#handleInterrupt(): void {
		if (!this.#isTakingOver && !isInternalAbort(this.host)) this.#emitIfDefined(this.runs.handleInterrupt());
		this.#isTakingOver = false;
	}

	/**
	 * Reports a failed run and, for a single-run agent, keeps the run open. If omp awaits the handler, the decision to
	 * wait comes first, so that a run with no wait ends unmodified.
	 */
	async #handleFailure(
		event: ReturnType<RunTracker["takeRunFailure"]>,
		handler: "awaited" | "unawaited",
	): Promise<void> {
		if (!event) return;
		const canHold =
			isSingleRun(this.host) && this.connection.getConfig() !== undefined && event.failures.some(isRetryable);
		if (canHold) this.#gate.close();
		this.connection.emit(event);
		if (!canHold) return;
		if (handler === "unawaited") this.#startHeldRun();
		const isWaiting = await this.connection.isWaiting();
		if (handler === "unawaited") return isWaiting ? undefined : this.#gate.reject();
		if (isWaiting) this.#startHeldRun();
		else this.#gate.open();
	}

	#startHeldRun(): void {
		const { host } = this;
		const startTurn = () => startHiddenTurn(host, this.connection.getConfig()?.message) ?? true;
		const hasStarted = this.#removeGate !== undefined && runOrLogError(host, "keep the run open", startTurn);
		const reportIfNotHeld = () => {
			if (this.#gate.kind !== "closed" || (hasStarted && !host.ctx.isIdle())) return;
			this.#gate.open();
			this.connection.emit({ type: "cannotHold" });
		};
		if (hasStarted) host.ctx.setTimeout(reportIfNotHeld, REQUEST_ARRIVAL_TIMEOUT_MS);
		else reportIfNotHeld();
	}

	async #gateRequest(signal: AbortSignal | undefined): Promise<boolean> {
		const isFirstOfRun = this.#runRequestCount++ === 0;
		let result: GateResult;
		let wasHeld: boolean;
		// A request that was held is checked again, since the budget may have run out during the wait.
		do {
			if (this.#gate.kind === "open") await this.#closeGateIfPaused(isFirstOfRun);
			wasHeld = this.#gate.kind === "closed";
			result = await this.#gate.admitRequest(signal);
		} while (wasHeld && result === "proceed");
		if (result === "aborted") this.#handleInterrupt();
		return result === "proceed";
	}

	async #closeGateIfPaused(isFirstOfRun: boolean): Promise<void> {
		const { model, agent } = this.host.ctx;
		if (!model || !this.connection.getConfig()?.checksRequests) return;
		const target = { provider: model.provider, model: model.id };
		const request = { target, isFirstOfRun, isUserPrompt: agent.kind === "main" && this.loop.isUserPrompt };
		const mustPause = await this.connection
			.shouldPause(request)
			.catch(error => logError(this.host, "check utilization", error));
		if (mustPause) this.#gate.close();
	}

	#resume(expiredBlocks: Block[], lostSubagentIds: string[] = []): void {
		runOrLogError(this.host, "end omp's cooldowns", () =>
			endCooldowns(this.host, getUnblockedModels(expiredBlocks, this.runs.fellBackFrom)),
		);
		this.#compactor.checkNextRequest();
		this.resumer.resume(formatResumeMessage(this.connection.getConfig()?.message ?? "", lostSubagentIds));
	}

	#takeOver(): void {
		const { host } = this;
		this.#isTakingOver = endRetrySleep(host);
		if (!this.#isTakingOver) return;
		if (isSingleRun(host)) {
			this.#gate.close();
			this.#startHeldRun();
		} else if (host.ctx.hasPendingMessages()) {
			// omp would start a queued message at once, ahead of the interrupted work.
			startHiddenTurn(host);
		}
	}

	#abort(): void {
		const texts = clearOmpQueue(this.host);
		this.host.ctx.abort();
		if (texts.length > 0) this.connection.emit({ type: "ompQueueCleared", texts });
	}
}
