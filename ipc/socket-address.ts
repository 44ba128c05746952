// Addresses a Unix socket whose path is longer than `sockaddr_un` allows, as under a long home directory.

import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/** The limit on macOS, less the terminating NUL. Linux allows 4 bytes more. */
export const MAX_SOCKET_PATH_BYTES = 103;
/** Not `os.tmpdir()`, which can be under the same long directory. */
const ALIAS_PREFIX = "/tmp/omp-auto-resume-";

export interface SocketAddress {
	address: string;
	release(): void;
}

/**
 * Returns an address for `path` that is within the limit. A long path is reached through a symlink to its directory, which
 * lasts until `release`. The socket itself stays at `path`, where earlier releases have theirs.
 */
export function acquireSocketAddress(path: string): SocketAddress {
	const direct = { address: path, release() {} };
	if (Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES) return direct;
	try {
		const directory = mkdtempSync(ALIAS_PREFIX);
		const link = join(directory, "sockets");
		symlinkSync(dirname(path), link);
		return { address: join(link, basename(path)), release: () => rmSync(directory, { recursive: true, force: true }) };
	} catch {
		// /tmp is not writable. Bun on Linux accepts the long path.
		return direct;
	}
}

/** Calls `connect` with an address for `path`, and releases the address once the result has settled. */
export function withSocketAddress<T>(path: string, connect: (address: string) => Promise<T>): Promise<T> {
	const { address, release } = acquireSocketAddress(path);
	return connect(address).finally(release);
}
