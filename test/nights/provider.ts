// Simulates the providers: their responses, their errors and their usage reports.

import { DAY, HOUR, MINUTE, SECOND } from "../../time";
import { START_TIME } from "./clock";

export const OPUS = { provider: "anthropic", model: "opus" };
export const SONNET = { provider: "anthropic", model: "sonnet" };
export const FALLBACK = { provider: "openai", model: "gpt" };
export const RESPONSE_DURATION_MS = 0.2 * SECOND;

const WINDOW_DURATIONS_MS = { "5h": 5 * HOUR, "7d": 7 * DAY, opus: 7 * DAY };
const REPORTED_PERCENTS = { at99: 99, at70: 70 };
const NON_RETRYABLE_STATUSES = { billingCap: 402, other: 400 };
const roundUpToSecond = ms => Math.ceil(ms / SECOND) * SECOND;

export class Provider {
	accounts = [];
	outages = [];
	reportDownUntil = 0;

	constructor(
		readonly night,
		readonly clock,
	) {
		const { fault, durationMs, lateByMs, liftedAfterMs, otherAccounts, fallback, window } = night;
		const end = START_TIME + durationMs;
		if (fault === "outage" || fault.startsWith("gateway")) this.outages.push({ kind: fault, until: end });
		if (fault === "pause" || fault === "paid") this.addAccount({ window, resetAt: end, availableAt: end });
		else if (fault !== "limit") this.addAccount({});
		else {
			const availableAt = liftedAfterMs && liftedAfterMs < durationMs ? START_TIME + liftedAfterMs : end + lateByMs;
			this.addAccount({ window, resetAt: end, availableAt });
			for (const ms of otherAccounts)
				this.addAccount({ window, resetAt: START_TIME + ms, availableAt: START_TIME + ms });
			const resetAt = START_TIME + fallback;
			if (fallback) this.addAccount({ provider: FALLBACK.provider, window: "7d", resetAt, availableAt: resetAt });
		}
	}

	addAccount(account) {
		const credentialId = this.accounts.length + 1;
		this.accounts.push({ provider: "anthropic", credentialId, addedAt: this.clock.now, availableAt: 0, ...account });
	}

	getAccounts({ provider }) {
		return this.accounts.filter(account => account.provider === provider);
	}

	isExhausted(account, { model }) {
		return this.clock.now < account.availableAt && (account.window !== "opus" || model === "opus");
	}

	get isCredentialRenewed() {
		return this.night.fault === "credential" && this.clock.now >= START_TIME + this.night.durationMs;
	}

	/** From 10 to 75 minutes after the start, so that the 42 minutes of attempts outlast only some of these faults. */
	get emptyUntil() {
		return START_TIME + this.night.durationMs / 4;
	}

	/** Whether a usage report has always shown an exhausted window as exhausted, with a reset that is still ahead. */
	get showsExhaustion() {
		if (this.clock.offset !== 0) return false;
		return ["accurate", "noTime"].includes(this.night.report) && this.reportDownUntil === 0;
	}

	get outage() {
		return this.outages.find(({ until }) => this.clock.now < until);
	}

	/** Like omp, tries each account, and returns the last one's error. */
	getResponse(target) {
		const { fault } = this.night;
		const { outage } = this;
		if (outage) return { error: this.#createOutageError(outage) };
		if (fault in NON_RETRYABLE_STATUSES) return { error: { kind: fault, status: NON_RETRYABLE_STATUSES[fault] } };
		if (fault === "credential" && !this.isCredentialRenewed)
			return { error: { kind: fault, status: 401, fingerprints: ["revoked"] } };
		if (fault === "emptyResponse" && this.clock.now < this.emptyUntil) return { error: { kind: fault } };
		const accounts = this.getAccounts(target);
		const availableAccount = accounts.find(account => !this.isExhausted(account, target));
		if (availableAccount) return { credentialId: availableAccount.credentialId };
		const { credentialId } = accounts.at(-1);
		if (fault !== "limit") return { credentialId, isPastWindow: true };
		const kind = this.night.isBillingWorded ? "billingCap" : "limit";
		return { error: { kind, status: 429, credentialId, retryAfterMs: this.getRetryAfterMs(accounts.at(-1)) } };
	}

	getRetryAfterMs({ resetAt }) {
		if (this.night.retryAfter === "twoMinutes") return 2 * MINUTE;
		const remainingMs = resetAt - this.clock.now;
		return this.night.retryAfter === "exact" && remainingMs > 0 ? roundUpToSecond(remainingMs) : undefined;
	}

	#createOutageError({ kind, until }) {
		if (kind === "gateway429")
			return { kind: "transient", status: 429, retryAfterMs: roundUpToSecond(until - this.clock.now) };
		return kind === "gateway503"
			? { kind: "transient", status: 503, retryAfterMs: MINUTE }
			: { kind: "transient", status: 529 };
	}

	/** Returns undefined while the usage endpoint fails. */
	getReport(provider) {
		const { now, wall } = this.clock;
		const isDown = this.night.report === "downUntilReset" && now < START_TIME + this.night.durationMs;
		if (isDown || now < this.reportDownUntil) return undefined;
		return this.getAccounts({ provider }).map(account => ({
			provider,
			id: `account-${account.credentialId}`,
			name: `account ${account.credentialId}`,
			credentialId: account.credentialId,
			fetchedAt: wall,
			windows: Object.keys(WINDOW_DURATIONS_MS).map(id => this.#createWindow(account, id)),
		}));
	}

	#createWindow(account, id) {
		const { now } = this.clock;
		const { report, fault } = this.night;
		const shared = id !== "opus";
		const window = {
			id,
			label: id,
			shared,
			scope: { shared },
			durationMs: WINDOW_DURATIONS_MS[id],
			percent: 5,
			exhausted: false,
		};
		if (id !== account.window) return { ...window, resetsAt: START_TIME + 4 * DAY };
		const resetsAt = now < account.resetAt ? account.resetAt : account.resetAt + WINDOW_DURATIONS_MS[id];
		const isFalseDrop = report === "falseDrop" && now > START_TIME + 45 * MINUTE && now < START_TIME + HOUR;
		if (now >= account.availableAt || isFalseDrop) return { ...window, resetsAt };
		const percent = fault === "pause" ? 85 : (REPORTED_PERCENTS[report] ?? 100);
		return { ...window, percent, exhausted: percent === 100, resetsAt: report === "noTime" ? undefined : resetsAt };
	}
}
