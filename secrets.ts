// Removes credentials from text. omp's own redaction knows only some vendors' prefixes, and the companion
// command, which reads the errors that earlier releases stored, cannot import it.

import { truncateLine } from "./text";

const REDACTED = "[redacted]";
/** Bounds the time of `summarizeText`, and is far more than it keeps. */
const MAX_SUMMARIZED_LENGTH = 10_000;

const SECRET_VARIABLE_NAME = /(KEY|SECRET|TOKEN|PASSWORD|PASS|CREDENTIALS?)$/i;
/** A shorter value, such as "none" or "ollama", is a placeholder and may be an ordinary word. */
const MIN_SECRET_LENGTH = 8;
/** In a name such as `Qwen3-Coder-480B`, the parts that mix letters and digits are shorter than this. */
const MIN_RANDOM_LENGTH = 12;
const MIN_RANDOM_LETTERS_LENGTH = 20;

const LABEL = "(?:key|token|secret|password|passwd|credential|authorization|signature|cookie)";
const VALUE = String.raw`[^\s"'\x60\\,;&<>()[\]{}]`;

/** In each pattern, group 1 is context that stays, and the rest of the match is the secret. */
const SECRET_PATTERNS = [
	/()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$)/gs,
	// The user information of a URL.
	/(:\/\/)[^\s/@"]+(?=@)/g,
	// A vendor's prefix marks a key even if the rest is short, masked or truncated.
	/()\b(?:sk|pk|rk|gsk|csk|xai|pplx|nvapi|glpat|gh[opusr]|github_pat|hf|xox[abprs])[-_][\w*.-]{3,}[\w*]/g,
	/()\b(?:AIza|AKIA|ASIA|eyJ|ya29\.)[\w.-]{7,}\w/g,
	// A value after its label: `key=…`, `"token": "…"`, `API key '…'` or `key provided: …`.
	new RegExp(`(${LABEL}=)${VALUE}+`, "gi"),
	new RegExp(String.raw`(${LABEL}\\?["']?(?:: ?| )\\?["'\x60])${VALUE}{${MIN_SECRET_LENGTH},}`, "gi"),
	new RegExp(`(${LABEL} (?:provided|received): )${VALUE}*[\\w=]`, "gi"),
	// Without such punctuation, only a digit or a symbol tells a value from the next word of the sentence.
	new RegExp(`((?:${LABEL}:?|bearer|basic) )(?=${VALUE}*[\\d=])${VALUE}{${MIN_SECRET_LENGTH - 1},}[\\w=]`, "gi"),
	new RegExp(`((?:${LABEL}:|bearer) )(?=${VALUE}*[_-])${VALUE}{${MIN_SECRET_LENGTH - 1},}\\w`, "gi"),
	new RegExp(`(authorization: \\w+ )${VALUE}+`, "gi"),
];

let environmentSecrets: string[] | undefined;

function listEnvironmentSecrets(): string[] {
	environmentSecrets ??= Object.entries(process.env).flatMap(([name, value = ""]) =>
		SECRET_VARIABLE_NAME.test(name) && value.length >= MIN_SECRET_LENGTH ? value : [],
	);
	return environmentSecrets;
}

/** Returns whether a run of letters and digits looks generated, unlike a word, a number or a camel-case name. */
function isRandom(part: string): boolean {
	if (/\d/.test(part)) return part.length >= MIN_RANDOM_LENGTH && /[a-z]/i.test(part);
	return part.length >= MIN_RANDOM_LETTERS_LENGTH && /[A-Z]{2}/.test(part) && /[a-z]/.test(part);
}

/** A request id is kept, since the provider's support asks for it. */
const isSecretToken = (token: string): boolean => !token.startsWith("req_") && token.split(/[^a-z\d]/i).some(isRandom);

/** Replaces each credential in `text` with "[redacted]". It also replaces most hashes and UUIDs, which can be keys. */
export function redactSecrets(text: string): string {
	let result = text;
	for (const secret of listEnvironmentSecrets()) result = result.replaceAll(secret, REDACTED);
	for (const pattern of SECRET_PATTERNS) result = result.replace(pattern, `$1${REDACTED}`);
	return result.replace(/[\w+/-]+=*/g, token => (isSecretToken(token) ? REDACTED : token));
}

/** Returns the start of `text` on one line. It redacts first, since a truncated secret would not be recognized. */
export const summarizeText = (text: string): string =>
	truncateLine(redactSecrets(text.trimStart().slice(0, MAX_SUMMARIZED_LENGTH)));
