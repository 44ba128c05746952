// The user's settings for one session, read again whenever omp's plugin settings have changed.

import { checkDependencies } from "../install";
import { type ResolvedSettings, resolveSettings, type Settings } from "../settings";
import { describeMissingCapabilities } from "./omp/capabilities";
import { type Host, isHeadless } from "./omp/host";
import { getPluginSettingsStamp, loadSettings, type PendingSettings } from "./omp/settings";

/** Covers a 5-hour limit. With a longer wait, an hourly cron job would accumulate processes that all resume at once. */
const HEADLESS_MAX_WAIT_HOURS = 6;

export class SettingsProvider {
	resolved: ResolvedSettings = resolveSettings({ env: {}, stored: {} });
	/** Errors in the settings or the install. */
	problems: string[] = [];
	#stamp = "";

	constructor(private readonly host: Host) {}

	get settings(): Settings {
		const { settings, given } = this.resolved;
		const isCapped = isHeadless(this.host) && !given.includes("maxWaitHours");
		return isCapped ? { ...settings, maxWaitHours: HEADLESS_MAX_WAIT_HOURS } : settings;
	}

	/** Whether the stored settings have changed since the last `load`. It reads no file. */
	get isStale(): boolean {
		return getPluginSettingsStamp(this.host) !== this.#stamp;
	}

	/** Returns the problems that the previous load did not have. */
	async load(pending?: PendingSettings): Promise<string[]> {
		const { host, problems: knownProblems } = this;
		this.#stamp = getPluginSettingsStamp(host);
		this.resolved = await loadSettings(host, pending);
		const missing = checkDependencies();
		const installProblem = missing && `Desktop notifications and the companion command will not work. ${missing}`;
		this.problems = [...this.resolved.problems, installProblem, describeMissingCapabilities(host)].flatMap(
			text => text ?? [],
		);
		return this.problems.filter(text => !knownProblems.includes(text));
	}
}
