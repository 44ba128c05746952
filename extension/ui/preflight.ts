// The preflight check of `/auto-resume status`: the session's state, and whatever could stall or bill an unattended run.

import type { WaitView } from "../../episode/view";
import { checkKeepAwake } from "../../platform";
import { describeApprovalRisk } from "../../presentation/preflight";
import { formatBlockName, formatWait } from "../../presentation/wording";
import { listChangedSettings, type Settings } from "../../settings";
import { formatPercent } from "../../text";
import { formatTime } from "../../time";
import type { Account, AccountsResult } from "../../usage-client";
import type { Host } from "../omp/host";
import { getOmpSetting } from "../omp/settings";
import type { UsageReader } from "../usage-reader";

/** By provider. While one of these is unset, omp stops at a limit to ask whether to redeem a saved reset. */
const REDEEM_SETTINGS: Record<string, string[]> = {
	anthropic: ["claudeResets.autoRedeem5h", "claudeResets.autoRedeemWeekly", "claudeResets.autoRedeemFable"],
	"openai-codex": ["codexResets.autoRedeem5h", "codexResets.autoRedeemWeekly"],
};

export interface PreflightSources {
	host: Host;
	usageReader: UsageReader;
	settings: Settings;
	/** One sentence for each invalid setting or missing capability. */
	settingProblems: string[];
	/** One sentence for each value that the repository set or that was ignored. */
	repositoryNotes: string[];
	waitView?: WaitView | null;
}

/** Everything that the check reads, as plain data. */
export interface PreflightInput extends Omit<PreflightSources, "host" | "usageReader"> {
	/** Undefined if no model is selected. */
	usage?: AccountsResult;
	approvalMode?: string;
	unsetRedeemSettings: string[];
	isUsageRefreshOff: boolean;
}

export async function collectPreflightInput(sources: PreflightSources): Promise<PreflightInput> {
	const { host, usageReader, ...session } = sources;
	const provider = host.ctx.model?.provider;
	const redeemSettings = REDEEM_SETTINGS[provider ?? ""] ?? [];
	return {
		...session,
		usage: provider === undefined ? undefined : await usageReader.readAccounts(provider),
		approvalMode: host.ctx.getApprovalMode(),
		unsetRedeemSettings: redeemSettings.filter(id => getOmpSetting(host, id) === "unset"),
		isUsageRefreshOff: getOmpSetting(host, "usage.refreshInterval") === "off",
	};
}

function describeSavedResetRisk({ usage, unsetRedeemSettings }: PreflightInput): string | undefined {
	const hasSavedReset = usage?.accounts.some(({ savedResetCount = 0 }) => savedResetCount > 0);
	if (!hasSavedReset || unsetRedeemSettings.length === 0) return undefined;
	const settingIds = new Intl.ListFormat("en-GB").format(unsetRedeemSettings);
	return `You have a saved reset, so omp can stop at a limit and ask whether to redeem it. Set ${settingIds} to yes or no.`;
}

function describeBillingRisk({ name, paid }: Account, { paidUsage }: Settings): string | undefined {
	if (!paid) return undefined;
	const billing =
		paid === "inUse"
			? `Requests are being billed to ${name}.`
			: `Past an exhausted window, requests will be billed to ${name}.`;
	const remedy =
		paidUsage === "wait" ? "The work waits for the reset instead." : "Set paidUsage to wait to prevent that.";
	return `${billing} ${remedy}`;
}

/** Returns one message for each condition that could stall or bill an unattended run. */
export function findPreflightRisks(input: PreflightInput): string[] {
	const { approvalMode, isUsageRefreshOff, usage, settings, settingProblems } = input;
	return [
		describeApprovalRisk(approvalMode),
		describeSavedResetRisk(input),
		isUsageRefreshOff && "usage.refreshInterval is off, so an early reset will go unseen.",
		...(usage?.accounts ?? []).map(account => describeBillingRisk(account, settings)),
		settings.keepAwake && checkKeepAwake(),
		...settingProblems,
	].filter(risk => typeof risk === "string");
}

function formatAccountLines({ name, windows }: Account, now: number): string[] {
	const rows = windows.map(({ label, percent, resetsAt }) => {
		const reset = resetsAt === undefined ? "" : `, resets ${formatTime(resetsAt, now)}`;
		return `  ${label}: ${formatPercent(percent)} used${reset}`;
	});
	return [`Usage report: readable, for ${name}`, ...rows];
}

function formatUsageLines(usage: AccountsResult | undefined, now: number): string[] {
	if (!usage) return ["Usage report: no model is selected."];
	if (!usage.problem) return usage.accounts.flatMap(account => formatAccountLines(account, now));
	const reason = usage.problem === "none" ? "none for this credential" : "unreadable";
	return [`Usage report: ${reason}. A wait will use the error's retry delay.`];
}

function formatPreflightCheck(input: PreflightInput, now: number): string {
	const { settings, waitView, usage } = input;
	const changedSettings = listChangedSettings(settings);
	const risks = findPreflightRisks(input);
	return [
		settings.enabled ? "on." : "off. /auto-resume on turns it on for this session.",
		waitView ? `${formatBlockName(waitView.stop)}: ${formatWait(waitView, now)}.` : "Nothing is waiting.",
		...formatUsageLines(usage, now),
		`Settings: ${changedSettings.length > 0 ? changedSettings.join(", ") : "all at their defaults"}.`,
		...input.repositoryNotes.map(note => `  ${note}`),
		settings.ntfyUrl ? "Pushes: set up." : "Pushes: not set up. ntfyUrl sends them to your phone.",
		...(risks.length > 0 ? ["Before you leave:", ...risks.map(risk => `  ${risk}`)] : []),
	].join("\n");
}

/** Returns the text of `/auto-resume status`. */
export async function runPreflightCheck(sources: PreflightSources): Promise<string> {
	return formatPreflightCheck(await collectPreflightInput(sources), Date.now());
}
