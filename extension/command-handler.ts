// Takes the user's commands, from the control socket, `/auto-resume` and omp's editor, to the session's reducer.

import type { InputEvent, InputEventResult } from "@oh-my-pi/pi-coding-agent";
import { pollUntil } from "../async";
import type { CommandAction, ControlCommand } from "../ipc/protocol";
import { createCommandResult } from "../presentation/command-result";
import type { CommandResult, SessionCommand } from "../session/command";
import { listOpenDialogs } from "../session/dialogs";
import { hasPendingWork } from "../session/selectors";
import { SECOND } from "../time";
import type { AgentAdapter } from "./agent/adapter";
import { getQueuedTexts } from "./omp/agent-session";
import { ensureSessionFile, type Host, isSingleRun } from "./omp/host";
import type { SessionRuntime } from "./session-runtime";

const ABORT_POLLING = { timeoutMs: 5 * SECOND, intervalMs: 25 };
/** `/queue`, and its short forms `->` and `=>`. */
const QUEUE_INPUT = /^(?:\/queue\s|->|=>)\s*(\S.*)$/s;
const MAX_CACHED_RESULT_COUNT = 100;

export class CommandHandler {
	/** The latest results by `requestId`, so that a repeated command is not executed again. */
	readonly #results = new Map<string, Promise<CommandResult>>();

	constructor(
		private readonly host: Host,
		private readonly runtime: SessionRuntime,
		private readonly adapter: AgentAdapter,
		private readonly expectExit: (by: "user" | "down") => void,
		private readonly runPreflight: () => Promise<CommandResult>,
	) {}

	async handleControlCommand({ id: sessionId, requestId, ...action }: ControlCommand): Promise<CommandResult> {
		if (sessionId !== this.host.ctx.sessionManager.getSessionId()) {
			return { ok: false, text: "That omp has moved to another session." };
		}
		if (requestId === undefined) return this.#executeAction(action, crypto.randomUUID());
		const cached = await this.#results.get(requestId)?.catch(() => undefined);
		// A command that had no effect can be tried again.
		if (cached?.ok || cached?.kept) return cached;
		const result = this.#executeAction(action, requestId);
		this.#results.set(requestId, result);
		for (const key of [...this.#results.keys()].slice(0, -MAX_CACHED_RESULT_COUNT)) this.#results.delete(key);
		return result;
	}

	/** Handles what the user has submitted in omp. Behind a wait omp is idle, and would run a queued prompt at once. */
	handleInput({ text, images }: InputEvent): InputEventResult | undefined {
		const queuedText = text.match(QUEUE_INPUT)?.[1];
		this.runtime.dispatch({ type: "userInput", isMessage: !queuedText && !/^[/!$]/.test(text) });
		if (queuedText && !images?.length && hasPendingWork(this.runtime.state)) {
			void this.execute({ type: "queue", text: queuedText, isOmpIdle: this.host.ctx.isIdle() });
			return { handled: true };
		}
		this.adapter.loop.handleInput(text);
		return undefined;
	}

	async execute(command: SessionCommand, id: string = crypto.randomUUID()): Promise<CommandResult> {
		const ompTexts = command.type === "cancel" ? getQueuedTexts(this.host) : [];
		const outcome = await this.runtime.executeCommand(command, id);
		if (outcome.kind === "cancelled" && outcome.mustStopRun && !(await this.#stopRun())) {
			return { ok: false, text: "The wait is ended, but omp could not be stopped, and may continue. Press Esc in it." };
		}
		if (outcome.kind !== "cancelled" || !outcome.mustStopRun) return createCommandResult(outcome, Date.now());
		// Stopping the run has emptied omp's own queue too.
		return createCommandResult({ ...outcome, droppedTexts: [...ompTexts, ...outcome.droppedTexts] }, Date.now());
	}

	async #executeAction(action: CommandAction, id: string): Promise<CommandResult> {
		switch (action.type) {
			case "resume":
				return this.execute({ type: "resume", awaitsResponse: true }, id);
			case "cancel":
				return this.execute({ type: "cancel" }, id);
			case "listDialogs":
				this.adapter.dialogs.refresh();
				return { ...createCommandResult({ kind: "done" }, Date.now()), dialogs: listOpenDialogs(this.runtime.state) };
			case "answerApproval":
				return this.execute({ type: "answerApproval", answer: action }, id);
			case "expectExit":
				this.expectExit(action.by);
				return createCommandResult({ kind: "done" }, Date.now());
			case "preflight":
				return this.runPreflight();
			default:
				return this.#submitPrompt(action, id);
		}
	}

	async #submitPrompt(action: CommandAction & { type: "send" | "queue" }, id: string): Promise<CommandResult> {
		const { host } = this;
		const { type, text, isGoal } = action;
		const error = this.#validatePrompt(text);
		if (error) return { ok: false, text: error };
		// omp creates no session file before the first response, and the prompt has to survive a crash before that.
		await ensureSessionFile(host);
		this.adapter.dialogs.refresh();
		return this.execute({ type, text, isGoal, isOmpIdle: host.ctx.isIdle() }, id);
	}

	/** Returns why the prompt cannot be sent. omp would report a missing model or credential only on its own screen. */
	#validatePrompt(text: string): string | undefined {
		const { model, modelRegistry } = this.host.ctx;
		if (!text.trim()) return "The message is empty.";
		if (isSingleRun(this.host)) return "This session is run by a script or an editor, and takes no messages from here.";
		if (!model) return "That omp has no model selected. Check its --model.";
		return modelRegistry.hasConfiguredAuth(model) ? undefined : `That omp is not logged in to ${model.provider}.`;
	}

	/** Aborts the main agent's run and its loop. Returns false if omp is still running after the timeout. */
	async #stopRun(): Promise<boolean> {
		const { host, adapter } = this;
		// The release of its request gate ends such a run, unless it is waiting for a subagent.
		if (isSingleRun(host) && this.runtime.state.cancellation !== "runs") return true;
		const isIdle = () => host.ctx.isIdle() && !host.ctx.hasPendingMessages();
		if (!isIdle()) adapter.executeCommand({ type: "abort" });
		if (!(await pollUntil(() => isIdle() || undefined, ABORT_POLLING))) return false;
		await adapter.loop.exit();
		return true;
	}
}
