// Converts omp's usage reports to accounts, and selects the windows that apply to a model with omp's own scoping rules.

import type { UsageLimit, UsageReport } from "@oh-my-pi/pi-ai";
import type { AccountUsage, ModelRef, UsageWindow } from "../../predicate";
import { truncateLine } from "../../text";
import { type Account, type SourceReport, UNNAMED_ACCOUNT } from "../../usage-client";
import type { HostModules } from "./imports";

export type UsageModules = Pick<HostModules, "ai" | "usageRegistry">;

const CLAUDE_EXTRA_USAGE_ID = "anthropic:extra";

export const canScopeReports = ({ ai, usageRegistry }: UsageModules): boolean =>
	typeof ai?.resolveUsedFraction === "function" && typeof usageRegistry?.defaultRankingStrategy === "function";

/** Returns no window for a row without one, such as a credit balance: it has no reset to wait for. */
function convertLimit({ ai }: UsageModules, provider: string, limit: UsageLimit): Account["windows"] {
	const { id, label, status, window, scope } = limit;
	const usedFraction = ai?.resolveUsedFraction(limit) ?? (status === "exhausted" ? 1 : Number.NaN);
	if (!window || !Number.isFinite(usedFraction)) return [];
	return [
		{
			id,
			label: truncateLine(/^\d/.test(label) ? `${provider} ${label}` : label),
			percent: Math.round(usedFraction * 1000) / 10,
			exhausted: status && status !== "unknown" ? status === "exhausted" : usedFraction >= 1,
			resetsAt: Number.isFinite(window.resetsAt) ? window.resetsAt : undefined,
			durationMs: window.durationMs,
			scope: { ...scope },
		},
	];
}

function getPaidState({ credits, limits }: UsageReport): Account["paid"] {
	if (credits?.funding === "credits") return "inUse";
	const hasExtraUsage = limits.some(({ id, status }) => id === CLAUDE_EXTRA_USAGE_ID && status !== "exhausted");
	return hasExtraUsage || credits?.hasCredits || credits?.unlimited ? "funded" : undefined;
}

/** Keeps every row and the scalar metadata. `endpoint` is dropped, since a custom base URL can contain a secret. */
function createSourceReport({ limits, metadata = {} }: UsageReport): SourceReport {
	const scalars = Object.entries(metadata).filter(([key, value]) => typeof value !== "object" && key !== "endpoint");
	return { limits, metadata: Object.fromEntries(scalars) };
}

export function createAccount(modules: UsageModules, report: UsageReport): Account {
	const { provider, fetchedAt, metadata: { accountId, email, orgId, credentialId } = {} } = report;
	return {
		provider,
		id: Bun.hash(JSON.stringify([provider, accountId, email, orgId])).toString(36),
		name: truncateLine(String(email ?? accountId ?? UNNAMED_ACCOUNT)),
		credentialId: typeof credentialId === "number" ? credentialId : undefined,
		fetchedAt,
		windows: report.limits.flatMap(limit => convertLimit(modules, provider, limit)),
		paid: getPaidState(report),
		savedResetCount: report.resetCredits?.availableCount,
		report: createSourceReport(report),
	};
}

/**
 * Returns the rows of `report` that block `modelId` when exhausted, and those that count its usage. The two differ
 * where omp trusts a counter only once it is exhausted, as with Claude's weekly cap on Fable.
 */
function scopeLimits({ ai, usageRegistry }: UsageModules, report: UsageReport, modelId: string) {
	const strategy = usageRegistry?.defaultRankingStrategy(report.provider);
	if (strategy) {
		const gating = strategy.scopeLimits?.(report, { modelId }) ?? report.limits;
		return { gating, counting: strategy.scopeLimitsForReserve?.(report, { modelId }) ?? gating };
	}
	// omp applies this rule to a provider with no ranking strategy, in a module that an extension cannot import.
	const limits = report.limits.filter(
		({ scope }) =>
			(scope.tier === undefined || scope.tier !== ai?.MEDIA_USAGE_TIER) && (scope.modelId ?? modelId) === modelId,
	);
	return { gating: limits, counting: limits };
}

/**
 * Reduces `account` to the windows that apply to `target`.
 *
 * - `gating`: the windows that can cause a failure.
 * - `counting`: every window that counts the model's usage, for a pause or to detect a drop in utilization. One that
 *   does not gate the model is never `exhausted`.
 */
export function scopeAccount(
	modules: UsageModules,
	account: Account,
	{ provider, model }: ModelRef,
	scoping: "gating" | "counting",
): AccountUsage {
	const { id, name, credentialId, fetchedAt } = account;
	const report = { provider, fetchedAt, limits: [], ...account.report } as UsageReport;
	const limits = scopeLimits(modules, report, model);
	const windows = limits[scoping]
		.flatMap(limit => convertLimit(modules, provider, limit))
		.map(
			({ scope, exhausted, ...window }): UsageWindow => ({
				...window,
				exhausted: exhausted && limits.gating.some(limit => limit.id === window.id),
				// Codex marks a per-model window, such as Spark's, as shared too.
				shared: scope.shared && scope.modelId === undefined,
			}),
		);
	return { id, name, credentialId, windows };
}
