// Validates settings, and combines the user's with a repository's.
// The schema is `omp.settings` in package.json, which omp reads too.

import manifest from "./package.json" with { type: "json" };
import { truncateLine } from "./text";

export interface Settings extends DeclaredSettings {
	/**
	 * Set if the user has a pause and the repository restricts waits. A pause that cannot be waited for then stops the
	 * run, so that a stricter `enabled`, `maxWaitHours` or `maxResumes` does not lift the user's pause.
	 */
	isPauseEnforced?: boolean;
	/** Whether `outageHours` was given a value. If not, a retry policy can have a longer timeout. */
	isOutageHoursSet?: boolean;
}

type SettingName = keyof DeclaredSettings;

/** The settings that package.json declares. */
interface DeclaredSettings {
	enabled: boolean;
	message: string;
	idleSeconds: number;
	marginSeconds: number;
	maxWaitHours: number;
	maxResumes: number;
	outageHours: number;
	paidUsage: "notify" | "wait";
	desktop: boolean;
	keepAwake: boolean;
	restartOnCrash: boolean;
	stallMinutes: number;
	/** Empty for none. */
	ntfyUrl: string;
	pushNames: boolean;
	pauseAtPercent: number;
	weeklyReservePercent: number;
}

/** Raw values: `env` by variable name and `stored` by setting name. `env` takes precedence. */
export interface SettingsSource {
	env: Record<string, string | undefined>;
	stored: Record<string, unknown>;
}

export interface RepositorySource extends SettingsSource {
	/** The file that holds the values, relative to the repository. */
	file: string;
}

interface SettingSchema {
	type: string;
	env: string;
	default: string | number;
	values?: string[];
	min?: number;
	max?: number;
	step?: number;
	secret?: boolean;
}

interface SettingParser {
	accepts: string;
	parse(text: string): string | number | boolean | undefined;
}

export const { name: PACKAGE, version: VERSION } = manifest;
const SCHEMA: Record<SettingName, SettingSchema> = manifest.omp.settings;
const NAMES = Object.keys(SCHEMA) as SettingName[];
const SETTING_VARIABLES = Object.values(SCHEMA).map(({ env }) => env);

/** Returns the names in `sources` that look like this extension's but are neither a setting nor in `otherVariables`. */
export function findUnknownNames(sources: SettingsSource[], otherVariables: string[]): string[] {
	const knownNames = [...NAMES, ...SETTING_VARIABLES, ...otherVariables];
	const names = sources.flatMap(({ env, stored }) => [
		...Object.keys(stored),
		...Object.keys(env).filter(name => name.toUpperCase().startsWith("OMP_AUTO_RESUME_")),
	]);
	return [...new Set(names)].filter(name => !knownNames.includes(name));
}

function createParser(name: string, schema: SettingSchema): SettingParser {
	const { type, values = [], min = 0, max = Number.MAX_SAFE_INTEGER, step } = schema;
	if (type === "enum" && !values.includes("on")) {
		return { accepts: values.join(" or "), parse: text => values.find(value => value === text.toLowerCase()) };
	}
	if (type === "enum") {
		return {
			accepts: "on or off",
			parse: text => (/^(on|true|yes|1)$/i.test(text) ? true : /^(off|false|no|0)$/i.test(text) ? false : undefined),
		};
	}
	if (type === "number") {
		const pattern = step ? /^\d+$/ : /^(\d*\.)?\d+$/;
		return {
			accepts: `a ${step ? "whole " : ""}number from ${min} to ${max}`,
			parse: text => (pattern.test(text) && Number(text) >= min && Number(text) <= max ? Number(text) : undefined),
		};
	}
	if (name === "ntfyUrl") {
		return {
			accepts: "an http or https URL, such as https://ntfy.sh/your-topic",
			parse: text => (text === "" || /^https?:$/.test(URL.parse(text)?.protocol ?? "") ? text : undefined),
		};
	}
	return { accepts: "some text", parse: text => (text || schema.default === "" ? text : undefined) };
}

/**
 * What a repository may do to a setting:
 * - `never`: nothing.
 * - `freely`: set any value, unless the user's environment sets one.
 * - A function: set any value if the user has set none, and otherwise only one that is at least as strict. The function
 *   returns the strictness of a value.
 */
type RepositoryRule<Value> = "never" | "freely" | ((value: Value) => number);

const rankOffFirst = (isOn: boolean): number => (isOn ? 0 : 1);
const rankHighestFirst = (value: number): number => value;
const rankLowestFirst = (value: number): number => -value;
/** For a setting whose 0 means no limit. */
const rankLowestNonzeroFirst = (value: number): number => -(value || Number.POSITIVE_INFINITY);

const REPOSITORY_RULES: { [Name in SettingName]: RepositoryRule<Settings[Name]> } = {
	enabled: rankOffFirst,
	message: "freely",
	idleSeconds: rankHighestFirst,
	marginSeconds: rankHighestFirst,
	maxWaitHours: rankLowestFirst,
	maxResumes: rankLowestNonzeroFirst,
	outageHours: rankLowestFirst,
	paidUsage: policy => (policy === "wait" ? 1 : 0),
	desktop: rankOffFirst,
	keepAwake: rankOffFirst,
	ntfyUrl: "never",
	pushNames: "never",
	pauseAtPercent: rankLowestNonzeroFirst,
	weeklyReservePercent: rankHighestFirst,
	restartOnCrash: rankOffFirst,
	stallMinutes: rankLowestNonzeroFirst,
};

export interface ResolvedSettings {
	settings: Settings;
	/** The settings that were given a valid value. */
	given: SettingName[];
	/** The file that supplied each setting whose value is the repository's. */
	repositoryFiles: Partial<Record<SettingName, string>>;
	/** One message for each invalid value. */
	problems: string[];
	/** One message for each of the repository's values that `REPOSITORY_RULES` rejects. */
	ignored: string[];
}

/** One source's value for one setting. */
interface Candidate<Value> {
	raw: unknown;
	/** Undefined if `raw` is invalid. */
	value: Value | undefined;
	isFromEnv: boolean;
	/** The repository's file, or undefined for the user's value. */
	file?: string;
}

function parseSetting<Name extends SettingName>(name: Name, raw: unknown): Settings[Name] | undefined {
	if (typeof raw === "object") return undefined;
	return createParser(name, SCHEMA[name]).parse(String(raw).trim()) as Settings[Name] | undefined;
}

function findCandidate<Name extends SettingName>(
	name: Name,
	{ env, stored, file }: SettingsSource & { file?: string },
): Candidate<Settings[Name]> | undefined {
	const envValue = env[SCHEMA[name].env]?.trim();
	const raw = envValue || stored[name];
	if (raw === undefined || raw === null) return undefined;
	return { raw, value: parseSetting(name, raw), isFromEnv: Boolean(envValue), file };
}

function formatValue(value: unknown): string {
	return typeof value === "boolean" ? (value ? "on" : "off") : JSON.stringify(value);
}

function describeInvalidValue(name: SettingName, { raw, isFromEnv, file }: Candidate<unknown>, used: unknown): string {
	const schema = SCHEMA[name];
	const origin = file ?? (isFromEnv ? schema.env : "omp plugin config");
	const rawText = schema.secret ? "not valid" : JSON.stringify(raw).slice(0, 60);
	const usedText = typeof used === "string" ? truncateLine(used) || "none" : formatValue(used);
	return `${name} (from ${origin}) is ${rawText}, but accepts ${createParser(name, schema).accepts}. Using ${usedText}.`;
}

function resolveSetting<Name extends SettingName>(name: Name, user: SettingsSource, repository: RepositorySource[]) {
	const rule: RepositoryRule<Settings[Name]> = REPOSITORY_RULES[name];
	const userCandidate = findCandidate(name, user);
	const userValue = userCandidate?.value ?? (parseSetting(name, SCHEMA[name].default) as Settings[Name]);

	function getRejectionReason({ value }: Candidate<Settings[Name]>): string | undefined {
		if (rule === "never") return "a repository cannot set it";
		if (value === undefined || value === userValue || !userCandidate) return undefined;
		if (rule === "freely") return userCandidate.isFromEnv ? `${SCHEMA[name].env} is set` : undefined;
		return rule(value) < rule(userValue)
			? `${formatValue(value)} would loosen your ${formatValue(userValue)}`
			: undefined;
	}

	const candidates = repository.flatMap(source => findCandidate(name, source) ?? []);
	const permitted = candidates.filter(candidate => !getRejectionReason(candidate));
	const override = permitted.find(({ value }) => value !== undefined);
	const value = override?.value ?? userValue;
	return {
		name,
		value,
		isGiven: (override ?? userCandidate)?.value !== undefined,
		file: value === userValue ? undefined : override?.file,
		problems: [userCandidate, ...permitted].flatMap(candidate =>
			candidate && candidate.value === undefined ? describeInvalidValue(name, candidate, value) : [],
		),
		ignored: candidates.flatMap(candidate => {
			const reason = getRejectionReason(candidate);
			return reason ? `${name} in the repository's ${candidate.file} is ignored: ${reason}.` : [];
		}),
	};
}

const WAIT_LIMITS: SettingName[] = ["enabled", "maxWaitHours", "maxResumes"];

/** Whether a setting can pause a request, provided that `enabled` is on. */
export function hasPauseSetting({ pauseAtPercent, weeklyReservePercent, paidUsage }: Settings): boolean {
	return pauseAtPercent > 0 || weeklyReservePercent > 0 || paidUsage === "wait";
}

function hasPause(settings: Settings): boolean {
	return settings.enabled && hasPauseSetting(settings);
}

/** Resolves every setting. `repository` is in order of precedence, highest first. */
export function resolveSettings(user: SettingsSource, repository: RepositorySource[] = []): ResolvedSettings {
	const results = NAMES.map(name => resolveSetting(name, user, repository));
	const settings = Object.fromEntries(results.map(({ name, value }) => [name, value])) as unknown as Settings;
	const restrictsWaits = results.some(({ name, file }) => file && WAIT_LIMITS.includes(name));
	if (restrictsWaits && hasPause(resolveSettings(user).settings)) settings.isPauseEnforced = true;
	const given = results.filter(({ isGiven }) => isGiven).map(({ name }) => name);
	if (given.includes("outageHours")) settings.isOutageHoursSet = true;
	return {
		settings,
		given,
		repositoryFiles: Object.fromEntries(results.flatMap(({ name, file }) => (file ? [[name, file]] : []))),
		problems: results.flatMap(({ problems }) => problems),
		ignored: results.flatMap(({ ignored }) => ignored),
	};
}

export const DEFAULTS: Settings = resolveSettings({ env: {}, stored: {} }).settings;

/** Returns "name value" for each setting that differs from its default, apart from secrets. */
export function listChangedSettings(settings: Settings): string[] {
	const changedNames = NAMES.filter(name => settings[name] !== DEFAULTS[name] && !SCHEMA[name].secret);
	return changedNames.map(name => `${name} ${formatValue(settings[name])}`);
}

/** Returns one sentence for each value that the repository set, and one for each that was ignored. */
export function describeRepositorySettings({ settings, repositoryFiles, ignored }: ResolvedSettings): string[] {
	const applied = NAMES.filter(name => repositoryFiles[name]).map(
		name => `The repository's ${repositoryFiles[name]} sets ${name} to ${formatValue(settings[name])}.`,
	);
	return [...applied, ...ignored];
}

/** Returns a sentence that shows the resume message and its file, if the repository set it. */
export function describeRepositoryMessage({ settings, repositoryFiles }: ResolvedSettings): string | undefined {
	const file = repositoryFiles.message;
	return file && `The resume message is "${truncateLine(settings.message)}", from the repository's ${file}.`;
}
