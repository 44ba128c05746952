// Tracks omp's loop mode. A run that fails pauses the loop and discards its prompt, so the prompt is stored here.

import { summarizeText } from "../../secrets";
import type { Host } from "../omp/host";

type LoopState =
	| { kind: "off" }
	/** The loop is enabled, and the next prompt becomes its prompt. */
	| { kind: "starting" }
	| { kind: "running" | "pausedByFailure"; prompt: string };

export class LoopTracker {
	/** The start of the current run's prompt. */
	promptStart?: string;
	#state: LoopState = { kind: "off" };
	/** The user's input since the last prompt started. A loop iteration raises no `input` event. */
	#userInput?: string;
	/** The source of the current run's prompt. */
	#promptSource?: "user" | "loop" | "goal";

	constructor(
		private readonly host: Host,
		private readonly hasJustFailed: () => boolean,
	) {}

	/** Whether the latest prompt came from the loop, although omp records it as the user's. */
	get isIteration(): boolean {
		return this.#promptSource === "loop";
	}

	get isPausedByFailure(): boolean {
		return this.#state.kind === "pausedByFailure";
	}

	/** Whether the user started the current run. A run that a background job starts has no prompt. */
	get isUserPrompt(): boolean {
		return this.#promptSource === "user";
	}

	handleRunEnd(): void {
		this.#promptSource = undefined;
		this.promptStart = undefined;
	}

	handleInput(text: string): void {
		const isLoopCommand = /^\/loop\s/.test(text);
		if (isLoopCommand && this.#state.kind !== "off") this.#state = { kind: "starting" };
		this.#userInput = isLoopCommand ? undefined : text;
	}

	handleModeChange(status: "inactive" | "active" | "paused"): void {
		const state = this.#state;
		if (status === "active") this.#state = state.kind === "running" ? state : { kind: "starting" };
		else if (status === "paused" && "prompt" in state && this.hasJustFailed())
			this.#state = { ...state, kind: "pausedByFailure" };
		else this.#state = { kind: "off" };
	}

	/** Records a new prompt. `expandedPrompt` is the text that the model receives, with skills and templates expanded. */
	handlePrompt(expandedPrompt: string): void {
		this.promptStart = summarizeText(this.#userInput ?? expandedPrompt);
		const hasGoal = this.host.ctx.sessionModes?.getState().goal.status === "active";
		const automaticSource = this.#state.kind === "running" ? "loop" : hasGoal ? "goal" : undefined;
		this.#promptSource = (this.#userInput === undefined && automaticSource) || "user";
		if (this.#state.kind === "starting") this.#state = { kind: "running", prompt: this.#userInput ?? expandedPrompt };
		this.#userInput = undefined;
	}

	/** Restores the loop with its prompt. omp starts the next iteration when the next run ends. */
	async unpause(): Promise<void> {
		const state = this.#state;
		if (state.kind !== "pausedByFailure") return;
		this.#state = { kind: "running", prompt: state.prompt };
		const result = await this.host.ctx.sessionModes?.set({ mode: "loop", action: "enter", prompt: state.prompt });
		if (!result?.ok) this.#state = state;
	}

	/** Ends the loop. An abort other than Esc leaves it enabled, and its next iteration would undo a cancel. */
	async exit(): Promise<void> {
		const modes = this.host.ctx.sessionModes;
		if (modes?.getState().loop.status === "active") await modes.set({ mode: "loop", action: "exit" });
	}

	/** Discards the stored prompt when no resume will follow, so that a loop paused by the failure stays paused. */
	leavePaused(): void {
		if (this.#state.kind === "pausedByFailure" || this.hasJustFailed()) this.#state = { kind: "off" };
	}
}
