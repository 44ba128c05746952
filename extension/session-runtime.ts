// Holds a session's state, and runs `reduceSession`. Events go through a queue: each one's effects are executed before
// the next event is reduced, even if an effect raises that event.

import type { LogEntry, LogEvent } from "../episode/log-event";
import type { AgentCommand, UsageResult } from "../episode/state";
import { getErrorMessage } from "../errors";
import type { Failure, ModelRef } from "../predicate";
import type { CommandOutcome, SessionCommand } from "../session/command";
import type { Notification, SessionContext, SessionEffect, SessionEvent } from "../session/events";
import { reduceSession } from "../session/reducer";
import { getEpisode, hasEpisode, listEpisodes } from "../session/selectors";
import { type AgentId, INITIAL_SESSION, type Prompt, type SessionState } from "../session/state";

type EffectOf<Type extends SessionEffect["type"]> = Extract<SessionEffect, { type: Type }>;

/** `takenOver`: nothing was written, because another omp process has continued the session. */
export type SaveResult = "saved" | "failed" | "takenOver";

/** Everything outside the reducer that its effects act on. */
export interface EffectHandlers {
	getContext(): SessionContext;
	save(effect: EffectOf<"save">): SaveResult;
	writeLog(entry: LogEntry, event: LogEvent): void;
	notify(notification: Notification): void;
	commandAgent(agent: AgentId, command: AgentCommand): void;
	sendPrompt(prompt: Prompt): Promise<void>;
	readForFailure(failure: Failure): Promise<UsageResult>;
	readRoutine(target: ModelRef, notBefore: number): Promise<UsageResult>;
	setTimeout(callback: () => void, delayMs: number): void;
	/** Called when the event queue is empty again, if the state has changed. */
	onStateChange(): void;
	logError(action: string, error: unknown): void;
}

export class SessionRuntime {
	#state = INITIAL_SESSION;
	readonly #eventQueue: SessionEvent[] = [];
	#isDraining = false;
	#isClosed = false;
	/** Each agent's latest usage read. The result of an earlier read is discarded. */
	readonly #usageReads = new Map<AgentId, Promise<unknown>>();
	/** The callers that await each command's outcome, by command id. */
	readonly #commandResults = new Map<string, PromiseWithResolvers<CommandOutcome>>();
	#classificationWaiters: { agent: AgentId; resolve(isWaiting: boolean): void }[] = [];

	constructor(private readonly handlers: EffectHandlers) {}

	get state(): SessionState {
		return this.#state;
	}

	dispatch(event: SessionEvent): void {
		if (this.#isClosed) return;
		this.#eventQueue.push(event);
		if (this.#isDraining) return;
		const before = this.#state;
		this.#isDraining = true;
		for (let next = this.#eventQueue.shift(); next; next = this.#eventQueue.shift()) {
			this.#runOrLogError(`handle "${next.type}"`, () => this.#processEvent(next));
		}
		this.#isDraining = false;
		this.#resolveClassificationWaiters();
		if (this.#state !== before) this.handlers.onStateChange();
	}

	/** A command with the `id` of one that is still pending gets the same outcome, and is not executed. */
	executeCommand(command: SessionCommand, id: string): Promise<CommandOutcome> {
		if (this.#isClosed) return Promise.resolve({ kind: "notDelivered", error: "omp is exiting" });
		const pending = this.#commandResults.get(id);
		if (pending) return pending.promise;
		const result = Promise.withResolvers<CommandOutcome>();
		this.#commandResults.set(id, result);
		this.dispatch({ type: "command", id, command });
		return result.promise;
	}

	/** Resolves to whether `agent` has an episode, once its last failure has been classified. */
	isWaiting(agent: AgentId): Promise<boolean> {
		const { promise, resolve } = Promise.withResolvers<boolean>();
		this.#classificationWaiters.push({ agent, resolve });
		if (!this.#isDraining) this.#resolveClassificationWaiters();
		return promise;
	}

	/** Discards all later events. */
	close(): void {
		this.#isClosed = true;
	}

	#resolveClassificationWaiters(): void {
		this.#classificationWaiters = this.#classificationWaiters.filter(({ agent, resolve }) => {
			const isConfirming = getEpisode(this.#state, agent)?.phase.kind === "confirming";
			if (!isConfirming) resolve(hasEpisode(this.#state, agent));
			return isConfirming;
		});
	}

	/** An effect that throws must not prevent the others, least of all the resume. */
	#runOrLogError<T>(action: string, run: () => T): T | undefined {
		try {
			return run();
		} catch (error) {
			this.handlers.logError(action, error);
			return undefined;
		}
	}

	#processEvent(event: SessionEvent): void {
		const { state, effects } = reduceSession(this.#state, event, this.handlers.getContext());
		this.#state = state;
		for (const effect of effects) {
			if (effect.type !== "save") {
				this.#runOrLogError(`execute "${effect.type}"`, () => this.#executeEffect(effect));
				continue;
			}
			const recovery = this.#save(effect, event);
			if (recovery) {
				this.#eventQueue.unshift(recovery);
				return;
			}
		}
	}

	/** Returns the event that takes the place of the remaining effects, if the save rules them out. */
	#save(effect: EffectOf<"save">, cause: SessionEvent): SessionEvent | undefined {
		const result = this.#runOrLogError("save the session", () => this.handlers.save(effect)) ?? "failed";
		if (result === "saved" || cause.type === "takenOver") return undefined;
		const startsWork = listEpisodes(this.#state).length > 0 || this.#state.prompts.length > 0;
		if (result === "takenOver" && startsWork) {
			return { type: "takenOver", commandId: cause.type === "command" ? cause.id : undefined };
		}
		return effect.requiredPromptId ? { type: "promptNotSaved", id: effect.requiredPromptId } : undefined;
	}

	#executeEffect(effect: Exclude<SessionEffect, { type: "save" }>): void {
		const { handlers } = this;
		switch (effect.type) {
			case "log":
				handlers.writeLog(effect.entry, effect.event);
				break;
			case "notify":
				handlers.notify(effect.notification);
				break;
			case "agentCommand":
				handlers.commandAgent(effect.agent, effect.command);
				break;
			case "readUsage":
				this.#readUsage(effect);
				break;
			case "sendPrompt":
				handlers
					.sendPrompt(effect.prompt)
					.catch(error =>
						this.dispatch({ type: "promptRejected", id: effect.prompt.id, error: getErrorMessage(error) }),
					);
				break;
			case "resolveCommand":
				this.#commandResults.get(effect.id)?.resolve(effect.outcome);
				this.#commandResults.delete(effect.id);
				break;
			case "schedule":
				handlers.setTimeout(() => this.dispatch(effect.event), effect.delayMs);
				break;
		}
	}

	async #fetchUsage({ request }: EffectOf<"readUsage">) {
		const { handlers } = this;
		if (request.type === "confirm") {
			const results = await Promise.all(request.failures.map(failure => handlers.readForFailure(failure)));
			return { type: "usageConfirmed", results } as const;
		}
		const readModel = async ({ provider, model }: ModelRef) => ({
			provider,
			model,
			...(await handlers.readRoutine({ provider, model }, request.notBefore)),
		});
		return { type: "usagePolled", results: await Promise.all(request.targets.map(readModel)) } as const;
	}

	#readUsage(effect: EffectOf<"readUsage">): void {
		const { agent } = effect;
		const read: Promise<unknown> = this.#fetchUsage(effect)
			.catch(error => {
				this.handlers.logError("read the usage report", error);
				return { type: "usageConfirmed" as const, results: [] };
			})
			.then(event => {
				if (this.#usageReads.get(agent) !== read) return;
				this.#usageReads.delete(agent);
				this.dispatch({ type: "episode", agent, event });
			})
			.catch(error => this.handlers.logError("apply the usage report", error));
		this.#usageReads.set(agent, read);
	}
}
