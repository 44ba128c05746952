// Access control. A message to an agent runs code as the user, and other local users and web pages can reach loopback.

import { createHash, randomBytes, timingSafeEqual } from "node:crypto";

export const MAX_BODY_BYTES = 1_000_000;

export const SECURITY_HEADERS = {
	"content-security-policy":
		"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
	"x-content-type-options": "nosniff",
	"referrer-policy": "no-referrer",
	"cross-origin-resource-policy": "same-origin",
	"cache-control": "no-store",
};

/** Matches any port, since the local end of an SSH tunnel can use a different one. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

export interface AccessPolicy {
	token: string;
	/** The https origin of the user's reverse proxy, if any. */
	origin: string | null;
}

export const createToken = (): string => randomBytes(24).toString("hex");

/** A proxy either passes the browser's Host on or replaces it with the loopback address, so both are accepted. */
export function isForeignRequest({ headers }: Request, policy: AccessPolicy): boolean {
	const [host, origin] = [headers.get("host") ?? "", headers.get("origin")];
	const isLoopback = LOOPBACK_HOST.test(host);
	const isProxyHost = policy.origin !== null && URL.parse(`https://${host}`)?.href === `${policy.origin}/`;
	if (!isLoopback && !isProxyHost) return true;
	return origin !== null && origin !== policy.origin && !(isLoopback && origin === `http://${host}`);
}

const hashToken = (token: string): Buffer => createHash("sha256").update(token).digest();

/** Accepts the token as a bearer token, or in the query as in the printed URL. */
export function hasToken(request: Request, { token }: AccessPolicy): boolean {
	const bearer = request.headers.get("authorization")?.match(/^Bearer (.+)$/i)?.[1];
	return timingSafeEqual(hashToken(bearer ?? new URL(request.url).searchParams.get("token") ?? ""), hashToken(token));
}
