// The retry policy for each cause of a wait. docs/how-it-decides.md has the same table for users.

import type { Backoff } from "../backoff";
import { HOUR, MINUTE, SECOND } from "../time";

/** For each cause of a pause that the extension itself imposes, the setting or flag behind it. */
export const PAUSE_SETTINGS = {
	pause: "pauseAtPercent",
	paid: "paidUsage",
	reserve: "weeklyReservePercent",
	deadline: "up --until",
} as const;

export type PauseCause = keyof typeof PAUSE_SETTINGS;

export const isPauseCause = (cause: BlockCause): cause is PauseCause => cause in PAUSE_SETTINGS;

/** What stopped the work. */
export type BlockCause = PauseCause | "limit" | "outage" | "credential" | "emptyResponse" | "truncation";

/**
 * The source of a block's `resetAt`. These values are stored.
 * - `report`: an exhausted window in the usage report.
 * - `meter`: a nearly exhausted window.
 * - `refusal`: the error's retry delay.
 * - `latest`: an upper bound, such as the duration of an exhausted window that states no reset.
 * - `nothing`: the policy's backoff.
 */
export type ResetBasis = "report" | "meter" | "refusal" | "latest" | "nothing";

export interface RetryPolicy {
	/** The delay before each attempt, unless the provider states a reset or a longer retry delay. */
	backoff: Backoff;
	/** How long attempts may fail before the episode gives up, if the user has not set `outageHours`. */
	timeoutHours?: number;
	/** The maximum number of consecutive attempts. It is finite where each attempt is billed. */
	maximumAttempts: number;
	/** Whether the usage report is polled for an earlier reset. */
	pollsUsage: boolean;
	/** Whose successful request in another session triggers an early attempt. */
	peerSuccess: "sameCredential" | "anyCredential" | "ignored";
	/** Whether the wait and its end are notified, and the resume counts towards `maxResumes`. */
	isInterruption: boolean;
}

/** How long a credential that no longer works is watched for a renewal. */
export const CREDENTIAL_WAIT_MS = 24 * HOUR;

const DEFAULT_POLICY: RetryPolicy = {
	backoff: { initialIntervalMs: 2 * SECOND, backoffCoefficient: 2, maximumIntervalMs: 2 * MINUTE },

	maximumAttempts: Number.POSITIVE_INFINITY,
	pollsUsage: false,
	peerSuccess: "ignored",
	isInterruption: true,
};

const LIMIT_POLICY: RetryPolicy = { ...DEFAULT_POLICY, pollsUsage: true, peerSuccess: "sameCredential" };

/** A daily quota resets within this time, even on the day that daylight saving time ends. */
const DAILY_QUOTA_TIMEOUT_HOURS = 25;

export const RETRY_POLICIES = {
	/** A limit whose reset is in the usage report. */
	limit: LIMIT_POLICY,
	/** A limit with only a retry delay. Some providers state a few seconds for a daily quota. */
	limitWithDelay: { ...LIMIT_POLICY, timeoutHours: DAILY_QUOTA_TIMEOUT_HOURS },
	limitWithoutReset: {
		...LIMIT_POLICY,
		backoff: { initialIntervalMs: 15 * MINUTE, backoffCoefficient: 1, maximumIntervalMs: 15 * MINUTE },
		timeoutHours: DAILY_QUOTA_TIMEOUT_HOURS,
	},
	outage: { ...DEFAULT_POLICY, peerSuccess: "anyCredential" },
	/** A 429 with no retry delay that omp does not recognize as a usage limit, and that can still be a daily quota. */
	throttling: { ...DEFAULT_POLICY, peerSuccess: "anyCredential", timeoutHours: DAILY_QUOTA_TIMEOUT_HOURS },
	pause: { ...DEFAULT_POLICY, pollsUsage: true },
	paid: { ...DEFAULT_POLICY, pollsUsage: true },
	reserve: { ...DEFAULT_POLICY, pollsUsage: true },
	deadline: DEFAULT_POLICY,
	/**
	 * An attempt also needs a changed credential. omp refreshes a token after each 401, so without the backoff two
	 * sessions could trigger each other's attempts continuously.
	 */
	credential: {
		...DEFAULT_POLICY,
		backoff: { initialIntervalMs: 2 * SECOND, backoffCoefficient: 4, maximumIntervalMs: 30 * MINUTE },
	},
	/** 2, 10 and 30 minutes. */
	emptyResponse: {
		...DEFAULT_POLICY,
		backoff: { initialIntervalMs: 2 * MINUTE, backoffCoefficient: 5, maximumIntervalMs: 30 * MINUTE },
		maximumAttempts: 3,
	},
	truncation: {
		...DEFAULT_POLICY,
		backoff: { initialIntervalMs: 0, backoffCoefficient: 1, maximumIntervalMs: 0 },
		maximumAttempts: 3,
		isInterruption: false,
	},
} satisfies Record<BlockCause | "limitWithDelay" | "limitWithoutReset" | "throttling", RetryPolicy>;

export function getRetryPolicy(block: { cause: BlockCause; basis: ResetBasis; isFromGateway?: boolean }): RetryPolicy {
	const { cause, basis, isFromGateway } = block;
	if (cause === "outage" && isFromGateway) return RETRY_POLICIES.throttling;
	if (cause === "limit" && basis === "nothing") return RETRY_POLICIES.limitWithoutReset;
	return cause === "limit" && basis === "refusal" ? RETRY_POLICIES.limitWithDelay : RETRY_POLICIES[cause];
}
