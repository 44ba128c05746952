// Connects one main session's reducer to omp: builds its effect handlers, feeds it ticks and lifecycle events, and
// renders its state. It decides nothing, and no collaborator refers back to it.

import type { LogEntry, LogEvent } from "../episode/log-event";
import type { RestoreMode } from "../episode/state";
import { needsTicks } from "../episode/transition";
import type { CommandResult } from "../session/command";
import { isRoutineEntry } from "../session/log";
import {
	applyOverrides,
	getSessionWaitView,
	isWaiting,
	isWholeQueueOffered,
	listEpisodes,
	listQueuedTexts,
	shouldKeepAwake,
} from "../session/selectors";
import type { Prompt } from "../session/state";
import { getTickDelay } from "../session/tick";
import { describeRepositoryMessage, type Settings } from "../settings";
import { describeParseError } from "../store/format";
import { SECOND } from "../time";
import { AgentAdapter } from "./agent/adapter";
import { AgentConnection } from "./agent-connection";
import { CommandHandler } from "./command-handler";
import { ControlSocket } from "./control-socket";
import { appendToJournal, readJournal } from "./journal";
import { Notifier } from "./notifier";
import { observeAgents } from "./observer";
import { isInternalAbort, waitForStoredMessages } from "./omp/agent-session";
import { isFatalExit } from "./omp/fatal-exit";
import { enterGoal } from "./omp/goal";
import { type Host, isHeadless, logError, runOrLogError } from "./omp/host";
import type { PendingSettings } from "./omp/settings";
import { SleepInhibitor } from "./omp/sleep-inhibitor";
import { pollCredentials } from "./omp/usage";
import { RecordPublisher } from "./record-publisher";
import { type EffectHandlers, SessionRuntime } from "./session-runtime";
import { SettingsProvider } from "./settings-provider";
import { createStoredSession } from "./stored-session";
import { SubagentHub } from "./subagent-hub";
import { Ticker } from "./ticker";
import { Countdown } from "./ui/countdown";
import { Keyboard } from "./ui/keyboard";
import { collectPreflightInput, findPreflightRisks } from "./ui/preflight";
import { showLogEntry } from "./ui/toast";
import { UsageMonitor } from "./usage-monitor";
import { UsageReader } from "./usage-reader";

/** Another extension can refuse the user's /exit, so an exit after this long is not attributed to that request. */
const EXIT_REQUEST_TTL_MS = 60 * SECOND;

export class SessionController {
	readonly runtime: SessionRuntime;
	readonly adapter: AgentAdapter;
	readonly commands: CommandHandler;
	readonly settingsProvider: SettingsProvider;
	readonly usageReader: UsageReader;
	readonly keyboard: Keyboard;
	readonly #usageMonitor: UsageMonitor;
	readonly #subagentHub: SubagentHub;
	readonly #notifier: Notifier;
	readonly #publisher: RecordPublisher;
	readonly #socket: ControlSocket;
	readonly #countdown: Countdown;
	readonly #ticker: Ticker;
	readonly #sleepInhibitor: SleepInhibitor;
	#isClosed = false;
	#exitRequest?: { by: "user" | "down"; at: number };

	constructor(readonly host: Host) {
		const processKey = crypto.randomUUID().slice(-12);
		const runtime = new SessionRuntime(this.#createEffectHandlers());
		this.runtime = runtime;
		this.settingsProvider = new SettingsProvider(host);
		this.usageReader = new UsageReader(host);
		this.keyboard = new Keyboard(host);
		this.#usageMonitor = new UsageMonitor(host, this.usageReader, (event, block) =>
			runtime.dispatch({ type: "logged", event, block }),
		);
		const services = {
			runtime,
			settingsProvider: this.settingsProvider,
			usageMonitor: this.#usageMonitor,
			isLaunched: () => this.#publisher.isLaunched,
			readDeadline: () => this.#publisher.readDeadline(),
			logError: (action: string, error: unknown) => logError(host, action, error),
		};
		this.adapter = new AgentAdapter(host, new AgentConnection(undefined, services));
		this.#subagentHub = new SubagentHub(host, services);
		this.commands = new CommandHandler(
			host,
			runtime,
			this.adapter,
			by => this.expectExit(by),
			() => this.#runPreflight(),
		);
		this.#socket = new ControlSocket(
			host,
			processKey,
			command => this.commands.handleControlCommand(command),
			() => this.#publisher.unsavedRecord,
		);
		this.#publisher = new RecordPublisher(host, processKey);
		this.#notifier = new Notifier(host, {
			getSettings: () => this.settings,
			getSessionName: () => this.#publisher.sessionName,
			onPushQueued: () => this.render(),
			logProblem: text => this.#logProblem(text),
		});
		this.#countdown = new Countdown(host);
		this.#ticker = new Ticker(host, rollbackMs => this.#runTick(rollbackMs));
		this.#sleepInhibitor = new SleepInhibitor(host);
	}

	/** The settings in force, with the session's own overrides. */
	get settings(): Settings {
		return applyOverrides(this.settingsProvider.settings, this.runtime.state);
	}

	/** Whether omp is still in the session that was last opened. Nothing may be written to any other. */
	get #isSessionCurrent(): boolean {
		return !this.#isClosed && this.runtime.state.sessionId === this.host.ctx.sessionManager.getSessionId();
	}

	get #isUserAway(): boolean {
		return isHeadless(this.host) || Date.now() - this.keyboard.lastSeenAt >= this.settings.idleSeconds * SECOND;
	}

	async start(pendingSettings: PendingSettings, restoreMode: RestoreMode): Promise<void> {
		const problems = await this.settingsProvider.load(pendingSettings);
		this.adapter.installGate();
		this.openSession(restoreMode);
		for (const text of problems) this.#logProblem(text);
	}

	/** After /reload omp has dropped our timers, and may have dropped our widget and our listener. */
	async handleReload(pendingSettings: PendingSettings): Promise<void> {
		this.#ticker.stop();
		await this.#reloadSettings(pendingSettings);
		this.#resetUi();
	}

	/** Returns a promise only if the settings have changed, so that omp's events are not delayed otherwise. */
	refreshSettings(): Promise<void> | undefined {
		return this.settingsProvider.isStale ? this.#reloadSettings() : undefined;
	}

	/** Loads the active branch: at the start, and after each switch of session or branch. */
	openSession(requestedMode: RestoreMode = "ifNotDue"): void {
		const { host } = this;
		const { sessionManager: sessions } = host.ctx;
		runOrLogError(host, "close its record", () => this.#publisher.close({ endedBy: "switch", wait: null }));
		const journal = readJournal(sessions);
		const record = runOrLogError(host, "read the last record", () => this.#publisher.open());
		this.runtime.dispatch({
			type: "opened",
			sessionId: sessions.getSessionId(),
			stored: createStoredSession(host, journal, record),
			// The work may have been resumed or cancelled after the last entry that could be written.
			restoreMode: journal.isIncomplete ? "offerOnly" : requestedMode,
			isDisabledByFlag: host.pi.getFlag("no-auto-resume") === true,
		});
		if (journal.parseError) this.#logProblem(`A saved wait is lost: ${describeParseError(journal.parseError)}.`);
		this.#resetUi();
	}

	/** omp moves to another session just before its event, and to a copy of a session in use with no event at all. */
	followSessionChange(): boolean {
		if (!this.#isSessionCurrent && !this.#isClosed && !isInternalAbort(this.host)) this.openSession();
		return this.#isSessionCurrent;
	}

	/** A subagent's wait is saved again after each response of the main agent, which is complete by its first tool call. */
	handleToolStart(): void {
		if (!isWaiting(this.runtime.state)) return;
		waitForStoredMessages(this.host)
			.then(() => this.runtime.dispatch({ type: "responseStored" }))
			.catch(error => logError(this.host, "save the wait", error));
	}

	handleClear(): void {
		this.runtime.dispatch({ type: "cleared" });
		this.#resetUi();
	}

	expectExit(by: "user" | "down"): undefined {
		this.#exitRequest = { by, at: performance.now() };
	}

	async close(): Promise<void> {
		const request = this.#exitRequest;
		const endedBy = request && performance.now() - request.at < EXIT_REQUEST_TTL_MS ? request.by : "exit";
		// The supervisor of a launched omp reports a crash itself.
		const isExpected = endedBy !== "exit" || (this.#publisher.isSupervised && isFatalExit(this.host));
		this.runtime.dispatch({ type: "closing", isExpected, isUserAway: this.#isUserAway });
		this.render();
		this.#isClosed = true;
		this.runtime.close();
		this.#subagentHub.close();
		this.adapter.close();
		this.#ticker.stop();
		this.#sleepInhibitor.setActive(false);
		runOrLogError(this.host, "close its record", () => this.#publisher.close({ endedBy }));
		this.#socket.close();
		await this.#notifier.flush();
	}

	/** Idempotent: makes the timer, the countdown, the sleep inhibitor and the record match the state. */
	render(): void {
		if (this.#isClosed) return;
		const { host } = this;
		const { state } = this.runtime;
		const now = Date.now();
		const tickDelayMs = getTickDelay(state, now);
		if (tickDelayMs !== undefined || this.#notifier.hasPendingPushes) this.#ticker.schedule(tickDelayMs);
		else this.#ticker.stop();
		if (!this.#isSessionCurrent) return;

		const isQueueOffered = isWholeQueueOffered(state);
		runOrLogError(host, "show the countdown", () =>
			this.#countdown.show(getSessionWaitView(state), listQueuedTexts(state), isQueueOffered),
		);
		runOrLogError(host, "keep the machine awake", () =>
			this.#sleepInhibitor.setActive(this.settings.keepAwake && shouldKeepAwake(state, now)),
		);
		runOrLogError(host, "publish its record", () => this.#publisher.publish(state, this.#usageMonitor.headerAccounts));
	}

	#createEffectHandlers(): EffectHandlers {
		const { host } = this;
		return {
			getContext: () => ({ now: Date.now(), settings: this.settingsProvider.settings, isHeadless: isHeadless(host) }),
			save: changes => (this.#isSessionCurrent ? appendToJournal(host, changes) : "saved"),
			writeLog: (entry, event) => this.#writeLog(entry, event),
			notify: notification => {
				// The task runner sends one notification when the whole backlog has finished, or reached its deadline.
				const isInSummary = notification.kind === "finished" || notification.block?.cause === "deadline";
				if (!isInSummary || !this.#publisher.isTask) this.#notifier.notify(notification);
			},
			commandAgent: (agent, command) =>
				agent === undefined ? this.adapter.executeCommand(command) : this.#subagentHub.sendCommand(agent, command),
			sendPrompt: prompt => this.#sendPrompt(prompt),
			readForFailure: async failure => {
				await this.refreshSettings();
				return this.usageReader.readForFailure(failure);
			},
			readRoutine: (target, notBefore) => this.usageReader.readRoutine(target, notBefore),
			setTimeout: (callback, delayMs) => host.ctx.setTimeout(callback, delayMs),
			onStateChange: () => this.render(),
			logError: (action, error) => logError(host, action, error),
		};
	}

	async #runPreflight(): Promise<CommandResult> {
		await this.refreshSettings();
		const { host, usageReader, settings } = this;
		const settingProblems = this.settingsProvider.problems;
		const input = await collectPreflightInput({ host, usageReader, settings, settingProblems, repositoryNotes: [] });
		return { ok: true, text: "Checked.", risks: findPreflightRisks(input) };
	}

	#writeLog(entry: LogEntry, event: LogEvent): void {
		if (!isRoutineEntry(entry) && this.#isSessionCurrent) appendToJournal(this.host, { line: entry });
		showLogEntry(this.host, { ...entry, decision: event }, describeRepositoryMessage(this.settingsProvider.resolved));
	}

	/** Without `deliverAs`, omp starts a run if it is idle, and otherwise steers the current one. */
	async #sendPrompt({ text, mode, isGoal }: Prompt): Promise<void> {
		if (isGoal) await enterGoal(this.host, text);
		if (mode === "steer") this.adapter.loop.handleInput(text);
		const deliverAs = mode === "steer" && this.host.ctx.isIdle() ? undefined : mode;
		const delivery = this.host.pi.sendUserMessage(text, { deliverAs });
		if (deliverAs === "steer") this.adapter.dialogs.trackSteering(delivery);
		await delivery;
		// The record lists omp's own queue.
		this.render();
	}

	#logProblem(text: string): void {
		this.runtime.dispatch({ type: "logged", event: { code: "problem", text } });
	}

	async #reloadSettings(pendingSettings?: PendingSettings): Promise<void> {
		for (const text of await this.settingsProvider.load(pendingSettings)) this.#logProblem(text);
		this.adapter.installGate();
		this.#subagentHub.broadcastConfig();
	}

	#resetUi(): void {
		runOrLogError(this.host, "watch the keyboard", () => this.keyboard.listen());
		this.#countdown.invalidate();
		this.render();
	}

	#runTick(rollbackMs: number): void {
		const { host, runtime } = this;
		if (!this.followSessionChange()) return;
		if (rollbackMs) runtime.dispatch({ type: "clockRolledBack", byMs: rollbackMs });
		this.#socket.restoreIfRemoved();
		if (runOrLogError(host, "check its record", () => this.#publisher.checkExternalChange())) {
			this.commands.execute({ type: "cancel" }).catch(error => logError(host, "cancel", error));
		}
		const observations = observeAgents(host, this.adapter, this.keyboard, runtime.state, () =>
			this.#publisher.readDeadline(),
		);
		runtime.dispatch({ type: "tick", observations, isUserAway: this.#isUserAway });
		if (listEpisodes(runtime.state).some(({ phase }) => needsTicks(phase)))
			pollCredentials(host, () => (this.#isClosed ? undefined : this.#ticker.schedule(0)));
		this.#notifier.retryPushes();
		this.render();
	}
}
