// Executes one of the scheduler's actions for a task. Progress is stored before each side effect that must not repeat.

import { existsSync, rmSync } from "node:fs";
import { getErrorMessage, UserError } from "../errors";
import type { Repository } from "../launch/config";
import { deliverMessage } from "../launch/deliver-message";
import { readSettingsOrDefaults } from "../launch/plugin-settings";
import { findPane, startOmp, waitForSession } from "../launch/start";
import { stopPane } from "../launch/stop";
import { controlSession } from "../registry/control";
import { isLive, type ListedSession, readSessions } from "../registry/list";
import { getDataDirectory } from "../registry/omp-directories";
import { getRecordPath } from "../store/record";
import type { ActiveBacklog, Task, TaskReason, TaskRun, TaskState } from "../store/task";
import type { TaskDatabase } from "../store/task-database";
import { truncateLine } from "../text";
import { MINUTE } from "../time";
import { hasExhaustedWindow } from "./holds";
import { formatTaskMessage } from "./messages";
import type { ScheduledAction } from "./scheduler";
import { BacklogError, closeTaskSession, createTaskLaunchSpec, findTaskSession } from "./session";
import { editBacklog, readBacklog } from "./store";
import { changeState, getSessionName, isSameRepository, QUEUED_FIELDS } from "./task";
import { collectResult, evaluateRun } from "./task-result";
import { createWorktree, planWorkspace } from "./worktree";

/** A timeout holds the backlog, so this allows for a machine that checks and other agents keep busy. */
const START_TIMEOUT_MS = 10 * MINUTE;

export interface ExecutorOptions {
	repository: Repository | undefined;
	/** Aborts when the task is removed or its backlog is deactivated. */
	signal: AbortSignal;
	/** Tells the user that they are needed. `publicText` has no private text. */
	notify(task: Task, publicText: string, detail: string): void;
}

/** A command has changed the task or deactivated its backlog since the action was scheduled. */
class ConflictError extends Error {}

const updateRun = (task: Task, fields: Partial<TaskRun>): Task => ({
	...task,
	run: task.run && { ...task.run, ...fields },
});

function queueMessage(task: Task, kind: TaskRun["message"]["kind"]): Task {
	return updateRun(task, { message: { kind, sequence: (task.run?.message.sequence ?? 0) + 1, isDelivered: false } });
}

export class TaskExecutor {
	#task: Task;

	constructor(
		private readonly scheduled: ScheduledAction,
		private readonly options: ExecutorOptions,
	) {
		this.#task = scheduled.task;
	}

	async execute(): Promise<void> {
		try {
			await this.#executeAction().catch(error => this.#handleError(error));
		} catch (error) {
			if (!(error instanceof ConflictError)) throw error;
		}
	}

	async #executeAction(): Promise<void> {
		const { action } = this.scheduled;
		switch (action.type) {
			case "start":
				return this.#start();
			case "open":
				return this.#open();
			case "deliver":
				return this.#deliver(action.session);
			case "requeue":
				await this.#requeue(null, { model: action.session.model });
				// A long hold opens an omp for each new usage report, and their empty sessions would fill the dashboard.
				return rmSync(getRecordPath(getDataDirectory(), action.session), { force: true });
			case "continue":
				return this.#save(updateRun(this.#queueContinue(), { handledOutcomeAt: action.outcomeAt }));
			case "follow": {
				const { id, file } = action.session;
				return this.#save({ ...this.#task, sessions: [...this.#task.sessions, { id, file }] });
			}
			case "evaluate":
				return this.#evaluate(action.session, action.outcomeAt);
			case "setState":
				return this.#setState(action.state, action.reason, action.outcomeAt);
			case "close":
				await closeTaskSession(this.#task);
				return this.#save(updateRun(this.#task, { isClosed: true }));
		}
	}

	async #handleError(error: unknown): Promise<void> {
		// A conflict, or an error in the store, leaves the task as it is. The scheduler then decides again.
		if (error instanceof ConflictError || this.options.signal.aborted) throw new ConflictError();
		const isStoreError = String((error as { code?: unknown }).code).startsWith("SQLITE");
		const { action } = this.scheduled;
		if (isStoreError || action.type === "close") throw error;
		const text = truncateLine(getErrorMessage(error));
		const { id, run } = this.#task;
		const outcomeAt = action.type === "evaluate" ? action.outcomeAt : undefined;
		if (!(error instanceof BacklogError)) await this.#setState("failed", { kind: "setup", text }, outcomeAt);
		else if (run?.message.kind === "prompt" && !run.message.isDelivered) await this.#requeue({ kind: "blocked", text });
		else await this.#setState("asking", { kind: "blocked", text });
		const consequence = error instanceof BacklogError ? ", so its backlog is on hold" : "";
		this.options.notify(this.#task, `Task ${id} could not run${consequence}.`, text);
	}

	/** Stores `task` and `backlogFields`. Throws a `ConflictError` if the stored task is not the one last read. */
	#save(task: Task, backlogFields?: Partial<ActiveBacklog>): void {
		editBacklog(database => {
			const backlog = this.#findBacklog(database);
			if (!backlog || !Bun.deepEquals(database.findTask(task.id), this.#task)) throw new ConflictError();
			database.saveTask(task);
			if (backlogFields) database.saveActiveBacklog({ ...backlog, ...backlogFields });
		});
		this.#task = task;
	}

	#findBacklog(database: TaskDatabase): ActiveBacklog | undefined {
		return database.listActiveBacklogs().find(backlog => isSameRepository(backlog, this.#task));
	}

	#requireRepository(): Repository {
		if (this.options.repository) return this.options.repository;
		throw new BacklogError(`The config no longer has ${this.#task.repository}.`);
	}

	#queueContinue(): Task {
		return queueMessage(changeState(this.#task, "running", null, Date.now()), "continue");
	}

	async #start(): Promise<void> {
		const task = this.#task;
		const now = Date.now();
		const isWorktreeRemoved = task.workspace?.isReady && !existsSync(task.workspace.directory);
		const message = { kind: "prompt", sequence: 0, isDelivered: false } as const;
		this.#save({
			...changeState(task, "running", null, now),
			startedAt: now,
			// A checkout needs a new base, or the user's edits since the last attempt would count as the task's.
			workspace: task.inPlace || isWorktreeRemoved ? null : task.workspace,
			sessions: [...task.sessions, { id: Bun.randomUUIDv7(), file: null }],
			run: { activatedAt: null, message, handledOutcomeAt: null, promptedAt: now, isClosed: false },
		});
		await this.#open();
	}

	/** Returns omp's working directory. */
	async #prepareWorkspace(): Promise<string> {
		const { after, repositoryPath } = this.#task;
		const dependency = after === null ? undefined : readBacklog().tasks.find(({ id }) => id === after);
		// Without a dependency, whatever prevents one worktree prevents them all.
		const convertError = (error: unknown) => {
			throw dependency ? error : new BacklogError(getErrorMessage(error));
		};
		const workspace = this.#task.workspace ?? (await planWorkspace(this.#task, dependency).catch(convertError));
		if (!this.#task.workspace) this.#save({ ...this.#task, workspace });
		if (!workspace.isReady) {
			await createWorktree(repositoryPath, workspace).catch(convertError);
			this.#save({ ...this.#task, workspace: { ...workspace, isReady: true } });
		}
		if (!existsSync(workspace.directory)) throw new UserError(`Its directory ${workspace.directory} no longer exists.`);
		return workspace.directory;
	}

	/** Starts omp, in the saved conversation if there is one. */
	async #launchOmp(directory: string, previous: ListedSession | undefined): Promise<ListedSession> {
		const spec = await createTaskLaunchSpec(this.#task, directory, this.#requireRepository(), previous);
		// The user may have reopened the session of an earlier attempt, under the same name.
		const stalePane = this.scheduled.action.type === "start" && findPane(spec.launch.name, directory);
		if (stalePane) await stopPane(stalePane, "down");
		this.options.signal.throwIfAborted();
		try {
			return await waitForSession(startOmp(spec).pane, START_TIMEOUT_MS);
		} catch (error) {
			throw new BacklogError(getErrorMessage(error));
		}
	}

	/** Has `session` read the usage report, if a hold may depend on it. The holds apply again before the prompt is sent. */
	async #refreshUsage(session: ListedSession): Promise<void> {
		const hasReserve = readSettingsOrDefaults(this.#task.repositoryPath).weeklyReservePercent > 0;
		const isNeeded = hasReserve || hasExhaustedWindow((await readSessions()).accounts, Date.now());
		if (isNeeded) await controlSession(session, { type: "preflight" });
	}

	async #open(): Promise<void> {
		const directory = await this.#prepareWorkspace();
		const previous = this.scheduled.action.type === "start" ? undefined : await findTaskSession(this.#task);
		const isOpen = previous !== undefined && isLive(previous);
		const isLost = !isOpen && !existsSync(previous?.file ?? this.#task.sessions.at(-1)?.file ?? "");
		const session = isOpen ? previous : await this.#launchOmp(directory, previous);
		if (!isOpen) await this.#refreshUsage(session);
		const { reason, run } = this.#task;
		let task = this.#task;
		if (reason?.kind === "blocked" || reason?.kind === "stopped") {
			// A reopened omp continues a stopped session's work by itself.
			const needsMessage = run?.message.isDelivered && previous?.state !== "stopped";
			task = needsMessage ? this.#queueContinue() : changeState(task, "running", null, Date.now());
		}
		// A power cut can lose a conversation that had just begun.
		if (isLost && run?.message.isDelivered) task = queueMessage(task, "prompt");
		task = { ...task, sessions: task.sessions.with(-1, { id: session.id, file: session.file }) };
		try {
			const { activatedAt } = this.scheduled.backlog;
			this.#save(updateRun(task, { activatedAt, promptedAt: Date.now(), isClosed: false }));
		} catch (error) {
			// `down` or `task remove` ran before the pane existed.
			const pane = error instanceof ConflictError && !isOpen && findPane(getSessionName(task), directory);
			if (pane) await stopPane(pane, "down");
			throw error;
		}
	}

	async #deliver(session: ListedSession): Promise<void> {
		const { run } = this.#task;
		if (!run) return;
		const { kind, sequence } = run.message;
		// For offered work, `resume` also sends the prompts that are queued in the session.
		const isOffered = session.wait?.stage === "offered" || session.outcome?.decision.code === "queueOffered";
		if (kind === "continue" && isOffered) await controlSession(session, { type: "resume" });
		else {
			const requestId = `task-${this.#task.id}-${sequence}`;
			// A queued "continue" would stay behind the wait for a credential, and run as an extra turn after it.
			const type = kind === "continue" ? "send" : "queue";
			const delivery = await deliverMessage(session, { type, text: formatTaskMessage(this.#task), requestId });
			// After a crash or a lost response, the next delivery has the same `requestId`.
			if (delivery.kind === "unanswered") return;
			if (delivery.kind === "rejected") {
				const { sessions } = await readSessions();
				if (!sessions.some(other => other.key === session.key && other.process !== "gone")) return;
				throw new BacklogError(delivery.reason);
			}
		}
		const task = updateRun(this.#task, { message: { kind, sequence, isDelivered: true }, promptedAt: Date.now() });
		this.#save(task, kind === "prompt" ? { model: session.model } : undefined);
	}

	async #requeue(reason: TaskReason | null, backlogFields?: Partial<ActiveBacklog>): Promise<void> {
		const task = this.#task;
		await closeTaskSession(task);
		const sessions = task.sessions.slice(0, -1);
		this.#save({ ...task, ...QUEUED_FIELDS, reason, sessions }, backlogFields);
	}

	async #evaluate({ id, file }: ListedSession, outcomeAt: number): Promise<void> {
		const sessions = this.#task.sessions.with(-1, { id, file });
		const { state, reason, fields } = await evaluateRun(
			{ ...this.#task, sessions },
			this.#requireRepository(),
			this.options.signal,
		);
		// A message during the check has started another run, which is evaluated when it ends.
		const current = await findTaskSession(this.#task);
		if (current && isLive(current) && current.result?.at !== outcomeAt) return;
		const changed = changeState({ ...this.#task, ...fields, sessions }, state, reason, Date.now());
		const task = updateRun(changed, { handledOutcomeAt: outcomeAt });
		this.#save(state === "running" ? queueMessage(task, "checkFailure") : task);
		// The extension cannot know of these two.
		if (reason?.kind === "question") this.options.notify(task, `Task ${task.id} asks a question.`, reason.text);
		if (reason?.kind === "check") this.options.notify(task, `Task ${task.id} failed its check.`, reason.text);
	}

	async #setState(state: TaskState, reason: TaskReason | null, outcomeAt?: number): Promise<void> {
		const fields = state === "running" ? {} : await collectResult(this.#task);
		const task = changeState({ ...this.#task, ...fields }, state, reason, Date.now());
		const handledOutcomeAt = outcomeAt ?? task.run?.handledOutcomeAt ?? null;
		this.#save(updateRun(task, { handledOutcomeAt, isClosed: false }));
	}
}
