// Checks one session's externally visible behaviour against the promises.

import { getEventTraits } from "../../episode/event-traits";
import { getWait } from "../../episode/transition";
import { isIncompleteResponse, isQuotaError, isRetryable } from "../../predicate";
import { formatEvent } from "../../presentation/wording";
import { HOUR, MINUTE, SECOND } from "../../time";
import { START_TIME } from "./clock";
import { getResumeDeadline, IMMEDIATE_LAG_MS } from "./deadlines";
import { PromptLedger } from "./prompt-ledger";
import { FALLBACK } from "./provider";
import { READ_DURATION_MS } from "./usage-reports";

const MAX_ATTEMPTS_PER_TEN_MINUTES = 20;
const MAX_POLLS_PER_TEN_MINUTES = 10;
const MAX_BILLED_ATTEMPTS = 3;

export class InvariantChecker {
	omp;
	/** "none", "pending", "done", "cancelled", or "stopped": the user has been told that the work will not resume. */
	work = "none";
	workStartedAt = 0;
	openedAt = 0;
	failedAt = 0;
	lastFailure;
	firstFailedAt;
	/** The models that have returned a quota error. */
	limitedModels = new Set();
	/** Empty or truncated responses since the last complete one. */
	incompleteCount = 0;
	/** The same, since the user's last action or the last restart. */
	unattendedIncompleteCount = 0;
	/** The true time of the last key press. */
	keyAt = 0;
	hasRequestedResume = false;
	hasAbandonedPrimaryModel = false;
	hasAbandonedFallbackModel = false;
	wasKilledWhileConfirming = false;
	wasKilledWhileOffered = false;
	/** How far the clock has been set back while omp was closed, which the next process cannot measure. */
	unobservedRollbackMs = 0;
	ledger = new PromptLedger(violation => this.reportViolation(violation));
	attemptTimes = [];
	pollTimes = [];
	successTimes = [];
	codes = [];
	/** The work has failed, and the user has been neither notified nor active since. */
	#isNotificationRequired = false;
	/** The `waitsUntil` of each credential failure that this process has notified. */
	#notifiedDeadlines = new Set();
	#delayAllowedUntil = 0;
	#checkedAt = 0;
	#restoreMode;
	#lastQuotaFailure;
	/** The `waitsUntil` of the latest credential failure. */
	#credentialDeadline;
	/** The model of the awaited block at the last log event. */
	#awaitedModel;
	/** omp has not started the run of the last attempt. */
	#isStartLost = false;
	/** The time of the first of the latest consecutive transient failures. */
	#outageStartedAt;
	/** Key presses before this time do not count as activity. */
	#blockedAt;

	constructor(
		readonly world,
		readonly name,
	) {}

	get #now() {
		return this.world.clock.now;
	}

	reportViolation(violation) {
		this.world.violations.push(`${this.name} ${violation}`);
		this.#addTrace(`VIOLATION: ${violation}`);
	}

	#addTrace(text) {
		this.world.trace.push([this.#now, this.name, text]);
	}

	onOpen(restoreMode) {
		this.#restoreMode = restoreMode;
		// omp may repeat an attempt that was cut off, so the extension's own follows later.
		if (this.omp.file.snapshot?.wait?.stage === "trying") this.allowDelay(30 * SECOND);
		this.openedAt = this.#now;
		this.unattendedIncompleteCount = 0;
		this.keyAt = 0;
		this.#isNotificationRequired = false;
		this.#notifiedDeadlines.clear();
		if (this.world.night.fallback) this.allowDelay(2 * MINUTE);
	}

	onWorkStarted() {
		if (this.work !== "pending") this.#blockedAt = undefined;
		this.work = "pending";
		this.workStartedAt = this.#now;
		this.#isNotificationRequired = false;
		this.unattendedIncompleteCount = 0;
	}

	allowDelay(ms) {
		this.#delayAllowedUntil = Math.max(this.#delayAllowedUntil, this.#now + ms);
	}

	onNotification({ kind, entry, block }) {
		const waitsUntil =
			entry.decision.code === "credentialNotRenewed" ? this.#credentialDeadline : entry.decision.waitsUntil;
		if (this.#notifiedDeadlines.has(waitsUntil)) this.reportViolation("notified one dead credential twice");
		if (waitsUntil !== undefined) this.#notifiedDeadlines.add(waitsUntil);
		if (kind === "failed" || kind === "gaveUp") this.#isNotificationRequired = false;
		if (kind === "blocked") this.world.claimBlockNotification(block);
	}

	onLogEvent(decision) {
		const block = getWait(this.omp.runtime.state.episode.phase)?.block;
		const { outcome } = getEventTraits(decision);
		const { wall } = this.world.clock;
		this.#addTrace(() => `${decision.code}: ${formatEvent(decision, wall)}`);
		this.codes.push(decision.code);
		this.#credentialDeadline = decision.waitsUntil ?? this.#credentialDeadline;
		// A lost start is a failed attempt, which is detected only once omp is idle, and is followed by a backoff.
		const isLostStart =
			decision.error?.detail?.includes("did not start") || (this.#isStartLost && decision.code === "blocked");
		if (isLostStart) this.allowDelay(2 * MINUTE);
		const advancesToFallback = block?.model === FALLBACK.model && this.lastFailure?.model !== FALLBACK.model;
		if (advancesToFallback && this.#isValidStop({ code: "gaveUp" })) this.hasAbandonedPrimaryModel = true;
		// Once an outage has outlasted the retry timeout on the fallback model, only the primary model's reset is awaited.
		const revertsToPrimary = block && block.model !== FALLBACK.model && this.#awaitedModel === FALLBACK.model;
		this.#awaitedModel = block?.model;
		if (revertsToPrimary && this.#hasRetryTimeoutElapsed(this.#outageStartedAt)) this.hasAbandonedFallbackModel = true;
		if (decision.code === "queueOffered") this.ledger.onOffered();
		if (decision.code === "queueDropped") this.ledger.onDropped(decision.texts);
		if (outcome === "cancelled") this.#isNotificationRequired = false;
		if (
			outcome === "failed" &&
			this.work === "pending" &&
			!this.#notifiedDeadlines.has(decision.waitsUntil) &&
			decision.code !== "credentialNotRenewed"
		)
			this.#isNotificationRequired = true;
		// The work stays pending, because a renewed credential resumes it.
		if (decision.waitsUntil !== undefined) return;
		if (outcome !== "failed" || this.work !== "pending") return;
		if (!this.#isValidStop(decision)) this.reportViolation(`stopped without a valid reason (${decision.code})`);
		this.work = "stopped";
	}

	#hasRetryTimeoutElapsed(since) {
		const { outageHours, maxWaitHours } = this.world.settings;
		return (this.#now - since) / HOUR >= Math.min(Math.max(outageHours, 1), maxWaitHours) - 0.01;
	}

	#isValidStop({ code, setting, why, error }) {
		const { night, provider, settings, clockErrorMs } = this.world;
		// Another run can fail while the usage report for a quota error is read.
		const failure = ["limit", "spendingCap"].includes(error?.kind) ? this.#lastQuotaFailure : this.lastFailure;
		if (code === "stoppedShort" || code === "reopenedUnfinished") return true;
		// A reopened session only offers the prompts that its last process did not run.
		if (code === "queueOffered") return this.#now === this.openedAt && this.ledger.outstanding.length > 0;
		// An offer stays until a response arrives, so it outlasts a kill during the user's next request.
		if (code === "offered") {
			if (why === "asked") return this.wasKilledWhileOffered;
			return this.#restoreMode !== "evenIfOverdue" || this.lastFailure?.kind === "credential";
		}
		if (code === "gaveUp") return this.#hasRetryTimeoutElapsed(this.firstFailedAt);
		if (code === "overLimit" && setting === "maxResumes")
			return this.omp.runtime.state.episode.resumes <= this.successTimes.length;
		if (code === "overLimit") {
			// A wait that was saved before its usage report arrived has only the last error's retry delay.
			const isResetUnreliable =
				night.report !== "accurate" ||
				night.lateByMs > 0 ||
				night.fallback ||
				(this.wasKilledWhileConfirming && night.otherAccounts.length > 0);
			return (
				isResetUnreliable ||
				Math.max(night.durationMs, this.#now - START_TIME) + clockErrorMs > settings.maxWaitHours * HOUR
			);
		}
		if (code === "credentialNotRenewed")
			return this.#now - this.firstFailedAt >= Math.min(24, settings.maxWaitHours) * HOUR - SECOND;
		if (code !== "failed") return false;
		if (isIncompleteResponse(failure)) return this.incompleteCount > MAX_BILLED_ATTEMPTS;
		if (failure.kind === "credential") return night.isHeadless || this.successTimes.length >= settings.maxResumes;
		if (!isRetryable(failure)) return true;
		if (failure.retryAfterMs !== undefined) return false;
		if (failure.kind === "billingCap") {
			return night.fault !== "limit" || !provider.showsExhaustion || !provider.getResponse(failure).error;
		}
		// The report shows quota if its utilization is low, or if the limit ended just before the read.
		if (failure.kind === "limit")
			return ["at70", "falseDrop"].includes(night.report) || !provider.getResponse(failure).error;
		return settings.outageHours === 0 || (night.isHeadless && !this.omp.hasSucceeded);
	}

	onResume() {
		const { omp } = this;
		const { settings } = this.world;
		const now = this.#now;
		const isTyping = this.keyAt > this.#blockedAt && now - this.keyAt < settings.idleSeconds * SECOND;
		const isUserActive = isTyping || now < omp.editorUntil;
		if (this.work !== "pending") this.reportViolation(`resumed work that was ${this.work}`);
		if (this.unattendedIncompleteCount > MAX_BILLED_ATTEMPTS) this.reportViolation("made too many billed attempts");
		const isCredentialDead = this.lastFailure?.kind === "credential" && !this.world.provider.isCredentialRenewed;
		if (isCredentialDead && !this.hasRequestedResume) this.reportViolation("sent a request with a dead credential");
		if (isUserActive && !this.hasRequestedResume) this.reportViolation("resumed while the user was active");
		if (now < omp.busyUntil || (omp.run && omp.run.heldBy !== "gate"))
			this.reportViolation("resumed while omp was busy");
		if (omp.file.snapshot.wait?.stage !== "trying") this.reportViolation("resumed before saving the attempt");
		if (this.#isRateExceeded(this.attemptTimes, MAX_ATTEMPTS_PER_TEN_MINUTES))
			this.reportViolation("exceeded the attempt rate");
	}

	onStartLost() {
		this.#isStartLost = true;
		this.allowDelay(6 * SECOND);
	}

	onUsagePoll() {
		// One poll reads a report for each model of the chain.
		if (this.pollTimes.at(-1) === this.#now) return;
		if (this.#isRateExceeded(this.pollTimes, MAX_POLLS_PER_TEN_MINUTES)) this.reportViolation("exceeded the poll rate");
	}

	#isRateExceeded(times, maxCount) {
		times.push(this.#now);
		return times.at(-1 - maxCount) > this.#now - 10 * MINUTE;
	}

	onRequest({ error, isPastWindow }) {
		const { run } = this.omp;
		this.#isStartLost = false;
		this.#addTrace(`request by ${run.by}: ${error ? `${error.status}, wait ${error.retryAfterMs}` : "succeeded"}`);
		const isOthersRun = run.by === "background" || (run.by === "user" && run.startedInWait && run.ompWaitCount === 0);
		if (this.work === "cancelled" && !isOthersRun) this.reportViolation("made a request after a cancel");
		const { night, clockErrorMs } = this.world;
		const isBilled = isPastWindow && night.fault === "paid" && run.hasPaused;
		const isExempt = this.hasRequestedResume || clockErrorMs > 0 || night.report === "falseDrop";
		if (isBilled && !isExempt) this.reportViolation("made a second billed request");
	}

	onFailure(failure) {
		if (this.omp.run.by === "background") return;
		const { provider } = this.world;
		const isFirstLimit =
			!this.lastFailure || !isQuotaError(this.lastFailure) || !this.omp.isPending || this.omp.switchedAt;
		if (isQuotaError(failure) && isFirstLimit && this.#now >= START_TIME + this.world.night.durationMs) {
			provider.wasFirstHitAfterReset = true;
		}
		if (isQuotaError(failure)) {
			this.limitedModels.add(failure.model);
			this.#lastQuotaFailure = failure;
		}
		// The limit ended while the request was in flight, so the usage report and the first 2 s backoff follow the reset.
		if (isQuotaError(failure) && !provider.getResponse(failure).error) this.allowDelay(READ_DURATION_MS);
		if (isIncompleteResponse(failure)) {
			this.incompleteCount++;
			this.unattendedIncompleteCount++;
		}
		// With a wrong clock the reset seems past, so each of the user's failed prompts lengthens the backoff.
		if (this.omp.run.by === "user" && this.omp.isPending && this.world.clockErrorMs > 0) this.allowDelay(2 * MINUTE);
		this.#outageStartedAt = failure.kind === "transient" ? (this.#outageStartedAt ?? this.#now) : undefined;
		this.lastFailure = failure;
		this.failedAt = this.#now;
		this.firstFailedAt ??= this.#now;
		this.#blockedAt ??= this.#now;
	}

	onSuccess() {
		this.work = "done";
		this.#isNotificationRequired = false;
		this.incompleteCount = 0;
		this.successTimes.push(this.#now);
		this.firstFailedAt = this.lastFailure = this.#outageStartedAt = undefined;
	}

	onPromptSent({ mode }) {
		if (mode === "followUp" && !["done", "none"].includes(this.work))
			this.reportViolation(`sent a queued prompt although the work was ${this.work}`);
	}

	onPromptDelivered(text) {
		this.ledger.onDelivered(text);
		this.onWorkStarted();
	}

	/** Checks what must hold once nothing more will happen without the user. */
	checkFinalState() {
		const { run, isPending, runtime } = this.omp;
		// A fallback model's weekly limit can outlast the simulation.
		const mayStillWait = run?.heldBy === "omp" || this.world.night.fallback;
		if (this.work === "pending" && !mayStillWait) this.reportViolation("was still waiting at the end");
		if (this.#isNotificationRequired) this.reportViolation("stopped with no notification");
		const hasWorkAhead = isPending || run || runtime.state.lastOutcome?.decision.code === "reopenedUnfinished";
		const isHeld = ({ text, isOffered }) =>
			(hasWorkAhead || isOffered) && runtime.state.prompts.some(prompt => prompt.text === text);
		if (!this.ledger.outstanding.every(isHeld)) this.reportViolation("neither ran a prompt nor reported it as dropped");
	}

	check() {
		const { omp, world } = this;
		if (this.work !== "pending") return;
		const now = this.#now;
		// omp does not revert from its fallback model within a run.
		const isRunning = omp.run !== undefined && (!omp.run.heldBy || omp.primaryFailure !== undefined);
		if (!omp.runtime || isRunning || omp.scheduledAt.length > 0 || now === world.clock.suspendedUntil)
			this.allowDelay(0);
		if (now <= this.#delayAllowedUntil + IMMEDIATE_LAG_MS || now <= this.workStartedAt + IMMEDIATE_LAG_MS) return;
		if (!omp.isPending) return omp.run ? undefined : this.#stopWithViolation("stopped with no log event");
		if (now === this.#checkedAt) return;
		this.#checkedAt = now;
		if (now > getResumeDeadline(world, omp)) this.#stopWithViolation("missed its resume deadline");
	}

	#stopWithViolation(violation) {
		this.reportViolation(violation);
		this.work = "stopped";
	}
}
