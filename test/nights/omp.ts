// Simulates one omp session around the real SessionRuntime: its runs, retries, fallback, own wait, message queue and
// ticks.

import { findPauseBlock } from "../../episode/pause";
import { getBlocks, getWait } from "../../episode/transition";
import { SessionRuntime } from "../../extension/session-runtime";
import { getRetryAfterTime, getUnblockedModels, isQuotaError } from "../../predicate";
import { getActivity, getOutcome } from "../../session/selectors";
import { getTickDelay } from "../../session/tick";
import { MINUTE, SECOND } from "../../time";
import { FALLBACK, OPUS, RESPONSE_DURATION_MS } from "./provider";
import { SESSION_ID, SessionFile } from "./session-file";
import { filterGatingWindows } from "./usage-reports";

const IDLE_TICK_INTERVAL_MS = 10 * MINUTE;
const PROMPT_DELAY_MS = 10;
const COOLDOWN_MS = 30 * MINUTE;
const MAX_OMP_WAITS_PER_RUN = 3;

export class Omp {
	/** Undefined while omp is closed. */
	runtime;
	file = new SessionFile();
	model = OPUS;
	/** The active run. `heldBy` is "omp" during omp's own wait, and "gate" at the request gate. */
	run;
	/** The failure after which omp switched to its fallback model. */
	primaryFailure;
	hasSucceeded = false;
	losesNextStart = false;
	lastKeyAt;
	isKeyBeforeRollback = false;
	submittedAt;
	scheduledAt = [];
	editorUntil = 0;
	busyUntil = 0;
	/** omp ends the next successful run early, as it does at `--max-cost`. */
	hitsCostCap = false;
	/** omp's own in-memory queue. */
	#steeringTexts = [];
	/** What the last process published. */
	#record = { wasCutOff: false };
	#commandCount = 0;
	#nextTick;
	#startTimer;
	#cooldownEndedFor;
	#responseCount = 0;

	/** `checker` receives every event that the user or the provider could observe. */
	constructor(
		readonly world,
		readonly checker,
	) {}

	open(restoreMode) {
		const { clock, night, usageReports, settings } = this.world;
		const discardIfClosed = read => read.then(result => (this.runtime === runtime ? result : new Promise(() => {})));
		const runtime = new SessionRuntime({
			getContext: () => ({ now: clock.wall, settings, isHeadless: night.isHeadless }),
			save: effect => {
				this.file.save(effect);
				return "saved";
			},
			writeLog: (_, event) => this.checker.onLogEvent(event),
			notify: notification => this.checker.onNotification(notification),
			commandAgent: (_, command) => this.#executeAgentCommand(command),
			sendPrompt: async prompt => {
				this.checker.onPromptSent(prompt);
				clock.scheduleAfter(PROMPT_DELAY_MS, () => this.runtime === runtime && this.#receivePrompt(prompt.text));
			},
			readForFailure: failure => discardIfClosed(usageReports.readForFailure(failure)),
			readRoutine: (target, notBefore) => {
				this.checker.onUsagePoll();
				return discardIfClosed(usageReports.readRoutine(target, notBefore));
			},
			setTimeout: (callback, delayMs) => clock.scheduleAfter(delayMs, callback),
			onStateChange: () => {
				this.world.reachedPhases.add(runtime.state.episode.phase.kind);
				this.scheduleTick(SECOND);
			},
			logError: (action, error) => this.checker.reportViolation(`could not ${action}: ${error.stack}`),
		});
		this.runtime = runtime;
		this.checker.onOpen(restoreMode);
		const stored = this.file.load(this.#record);
		runtime.dispatch({ type: "opened", sessionId: SESSION_ID, stored, restoreMode });
	}

	get isPending() {
		return this.runtime !== undefined && this.runtime.state.episode.phase.kind !== "idle";
	}

	emit(event) {
		this.runtime.dispatch({ type: "agent", event });
	}

	executeCommand(command) {
		void this.runtime.executeCommand(command, `command ${this.#commandCount++}`);
	}

	/** Ends the process with no notice to the extension. */
	kill() {
		this.world.clock.clear(this.#startTimer);
		const { state } = this.runtime;
		this.#record = { wasCutOff: getActivity(state) !== "idle", lastOutcome: getOutcome(state) };
		this.checker.wasKilledWhileOffered = state.episode.phase.kind === "offered";
		if (state.episode.phase.kind === "confirming") this.checker.wasKilledWhileConfirming = true;
		this.runtime = this.run = this.primaryFailure = this.lastKeyAt = this.submittedAt = undefined;
		this.scheduledAt = [];
		this.#steeringTexts = [];
	}

	/**
	 * Schedules a tick within `ms`, if the session asks for one. The real tick comes every second. For speed, this one
	 * comes a second after each change, at each time that the state refers to, and otherwise every ten minutes.
	 */
	scheduleTick(ms) {
		const { clock } = this.world;
		const state = this.runtime?.state;
		const delayMs = state && getTickDelay(state, clock.wall);
		if (delayMs === undefined) return;
		const { phase } = state.episode;
		const { dueAt, usagePoll } = getWait(phase) ?? {};
		const getDelay = time => (time > clock.wall ? time - clock.wall : Infinity);
		const stateDelayMs = Math.min(
			getDelay(dueAt),
			getDelay(usagePoll?.nextAt),
			getDelay(this.#userAwayAt),
			getDelay(this.lastKeyAt + this.world.settings.idleSeconds * SECOND),
			getDelay(state.lastOutcome?.at + 2 * SECOND),
			getDelay(state.prompts[0]?.sentAt + 5 * SECOND),
		);
		const isStarting = phase.kind === "attempting" && !this.run;
		const at = clock.now + Math.min(delayMs <= 0 ? 0 : ms, isStarting ? SECOND : ms, stateDelayMs);
		if (this.#nextTick?.at <= at) return;
		clock.clear(this.#nextTick);
		this.#nextTick = clock.scheduleAt(at, () => {
			this.#nextTick = undefined;
			this.runtime?.dispatch({
				type: "tick",
				observations: new Map([[undefined, this.#createObservation()]]),
				isUserAway: clock.wall >= this.#userAwayAt,
			});
			this.scheduleTick(IDLE_TICK_INTERVAL_MS);
		});
	}

	/** The wall-clock time from which the user counts as away. */
	get #userAwayAt() {
		return Math.max(this.lastKeyAt ?? 0, this.submittedAt ?? 0) + this.world.settings.idleSeconds * SECOND;
	}

	/** The wall-clock time at which omp's cooldown on its primary model ends. */
	get primaryCooldownEndsAt() {
		const failure = this.primaryFailure;
		return failure && failure !== this.#cooldownEndedFor ? (getRetryAfterTime(failure) ?? failure.at + COOLDOWN_MS) : 0;
	}

	/** `by` is "user", "resume" or "background". `text` is a prompt that the extension sent on the user's behalf. */
	startRun(by, text) {
		if (!this.runtime || this.run) return;
		const isTyped = by === "user" && text === undefined;
		this.run = { by, startedInWait: this.isPending, retries: 0, ompWaitCount: 0 };
		if (isTyped) this.submittedAt = this.world.clock.wall;
		this.emit({ type: "runStarted", isUserPrompt: isTyped });
		if (by === "user") this.#addUserMessage(text);
		if (this.world.clock.wall >= this.primaryCooldownEndsAt) this.primaryFailure = undefined;
		this.#sendRequest();
	}

	endRun(result = {}) {
		this.run = undefined;
		this.emit({ type: "runEnded", next: "nothing", ...result });
		this.scheduleTick(SECOND);
	}

	/** Esc blockChangeCount omp's queued messages to the editor, and raises no event for them. */
	pressEscape() {
		this.#steeringTexts = [];
		this.emit({ type: "interrupted" });
		if (this.run) this.endRun();
	}

	#receivePrompt(text) {
		if (this.run) this.#steeringTexts.push(text);
		else this.startRun("user", text);
	}

	#addUserMessage(text) {
		if (text !== undefined) this.checker.onPromptDelivered(text);
		this.file.appendMessage({ role: "user", content: text ?? "typed" });
		this.emit({ type: "userMessage", text: text ?? "typed" });
	}

	#createObservation() {
		const { clock, provider, successfulRequests } = this.world;
		const wait = getWait(this.runtime.state.episode.phase);
		this.lastKeyAt &&= Math.min(this.lastKeyAt, clock.wall);
		// A key press from before a clock rollback can seem recent at the first tick, which may come hours later.
		const typingMs = this.lastKeyAt + this.world.settings.idleSeconds * SECOND - clock.wall;
		if (this.isKeyBeforeRollback && typingMs > 0) this.checker.allowDelay(typingMs);
		const isBusy = clock.now < this.busyUntil || (this.run !== undefined && this.run.heldBy !== "gate");
		return {
			isBusy,
			isRunning: isBusy || this.run !== undefined,
			isInEditor: clock.now < this.editorUntil,
			lastKeyAt: this.lastKeyAt,
			submittedAt: this.submittedAt,
			scheduledAt: this.scheduledAt,
			model: this.primaryFailure ? FALLBACK : this.model,
			credentials: (wait ? getBlocks(wait) : [])
				.flatMap(block => provider.getAccounts(block))
				.map(account => ({
					provider: account.provider,
					credentialId: account.credentialId,
					isAvailable: account.availableAt === 0,
					fingerprint: provider.isCredentialRenewed ? "renewed" : "revoked",
				})),
			successfulRequests: [...successfulRequests.values()],
		};
	}

	#executeAgentCommand({ type, attemptedBlocks }) {
		const { heldBy, isInRetryDelay } = this.run ?? {};
		if (type === "release") this.world.clock.clear(this.#startTimer);
		if (type === "resume") this.#resume(attemptedBlocks);
		else if (type === "abort") this.#abort();
		else if (type === "takeOver" ? isInRetryDelay : heldBy === "gate") {
			this.endRun();
			this.#drainSteeringQueue();
		}
	}

	#abort() {
		const texts = this.#steeringTexts.splice(0);
		if (texts.length > 0) this.emit({ type: "ompQueueCleared", texts });
		if (this.run) this.endRun();
	}

	/** omp starts a new run for a message that its last run did not take. */
	#drainSteeringQueue() {
		if (this.#steeringTexts.length === 0) return;
		this.world.clock.scheduleAfter(0, () => {
			if (!this.run && this.#steeringTexts.length > 0) this.startRun("user", this.#steeringTexts.shift());
		});
	}

	#resume(attemptedBlocks) {
		this.checker.onResume();
		const failure = this.primaryFailure;
		if (failure && getUnblockedModels(attemptedBlocks, [failure]).includes(failure)) this.#cooldownEndedFor = failure;
		if (this.run?.heldBy === "gate") {
			this.run.heldBy = undefined;
			this.#sendRequest();
		} else if (this.losesNextStart) {
			this.losesNextStart = false;
			this.checker.onStartLost();
		} else this.#startTimer = this.world.clock.scheduleAfter(0, () => this.startRun("resume"));
	}

	/** Calls `action` after `ms`, unless the run has ended. */
	#continueRunAfter(ms, action) {
		const { run } = this;
		this.world.clock.scheduleAfter(ms, () => run && this.run === run && action());
	}

	#sendRequest() {
		const { clock, provider } = this.world;
		const target = this.primaryFailure ? FALLBACK : this.model;
		const requestedAt = clock.wall;
		const response =
			this.run.by === "background" ? { error: { kind: "other", status: 400 } } : provider.getResponse(target);
		this.checker.onRequest(response);
		this.#continueRunAfter(RESPONSE_DURATION_MS, () => {
			if (response.error) this.#onFailure({ ...target, ...response.error, detail: "no", requestedAt, at: clock.wall });
			else this.#onSuccess(target, response, requestedAt);
		});
	}

	#onSuccess(target, { credentialId, isPastWindow }, requestedAt) {
		const { run, runtime, world } = this;
		this.hasSucceeded = true;
		if (!isPastWindow) world.recordSuccess({ ...target, credentialId, requestedAt });
		const isTruncated = world.night.fault === "truncation" && this.#responseCount++ < world.night.truncationCount;
		const stopReason = isTruncated ? "length" : this.hitsCostCap || isPastWindow ? "toolUse" : "stop";
		this.file.appendMessage({ role: "assistant", stopReason, content: [] });
		this.emit({ type: "requestSucceeded", target, byUser: run.by === "user", isTruncated });
		if (isTruncated)
			return this.#onFailure({ ...target, kind: "truncation", detail: "", requestedAt, at: world.clock.wall });
		const pause = isPastWindow && !run.hasPaused && this.#findPause(target);
		const wasCancelled = this.checker.work === "cancelled";
		this.checker.onSuccess();
		if (pause) {
			this.checker.onWorkStarted();
			runtime.dispatch({ type: "episode", event: { type: "pause", block: pause } });
			Object.assign(run, { hasPaused: true, by: "resume", heldBy: this.isPending ? "gate" : undefined });
			if (!this.run || run.heldBy) return;
			return this.#sendRequest();
		}
		if (this.#steeringTexts.length > 0) {
			run.by = "user";
			this.#addUserMessage(this.#steeringTexts.shift());
			return this.#sendRequest();
		}
		const isIncomplete = this.hitsCostCap;
		this.hitsCostCap = false;
		// A cancel during this request is already the logged outcome of the run.
		if (isIncomplete && !wasCancelled) this.checker.onWorkStarted();
		this.endRun({ responseText: "done", isIncomplete });
	}

	#findPause(target) {
		const { clock, night, provider } = this.world;
		const accounts = filterGatingWindows(provider.getReport(target.provider) ?? [], target);
		const percent = night.fault === "paid" ? 100 : 80;
		return findPauseBlock(percent, night.fault, target, accounts, this.runtime.state.pauseOverrides, clock.wall);
	}

	#onFailure(failure) {
		const { night, clock } = this.world;
		const { run } = this;
		this.checker.onFailure(failure);
		if (failure.kind !== "truncation") this.file.appendMessage({ role: "assistant", stopReason: "error", content: [] });
		if (isQuotaError(failure) && night.fallback && failure.model === this.model.model) {
			this.primaryFailure = failure;
			this.emit({ type: "ompRetryScheduled", failures: [failure], until: clock.wall });
			return this.#continueRunAfter(0, () => this.#sendRequest());
		}
		const failures = this.primaryFailure ? [this.primaryFailure, failure] : [failure];
		if (isQuotaError(failure) && night.ompWaits && failure.retryAfterMs && run.ompWaitCount++ < MAX_OMP_WAITS_PER_RUN) {
			run.heldBy = "omp";
			return this.#retryAt(getRetryAfterTime(failure) + SECOND, failures);
		}
		if (failure.status === 529 && run.retries < night.ompRetries) {
			return this.#retryAt(clock.wall + 2 * SECOND * 3 ** run.retries++, failures);
		}
		if (run.ompWaitCount + run.retries > 0 && this.primaryFailure) this.checker.allowDelay(2 * MINUTE);
		this.run = undefined;
		this.emit({ type: "failed", failures, byUser: run.by === "user", isSingleRun: night.isHeadless });
		this.endRun();
		this.#drainSteeringQueue();
	}

	/** Schedules omp's own retry, which follows the wall clock. */
	#retryAt(until, failures) {
		const { clock } = this.world;
		const retryIfDue = () => {
			if (clock.wall < until) return this.#continueRunAfter(until - clock.wall, retryIfDue);
			Object.assign(this.run, { heldBy: undefined, isInRetryDelay: false });
			this.emit({ type: "runStarted" });
			this.#sendRequest();
		};
		this.run.isInRetryDelay = true;
		retryIfDue();
		this.emit({ type: "ompRetryScheduled", failures, until });
	}
}
