// Determines whether the omp behind a record still runs. The control socket decides, since only that process can accept
// connections on it. The process table adds what the socket cannot show: a suspended process, or a deleted socket file.

import { withTimeout } from "../async";
import { parseHandshake } from "../ipc/protocol";
import { withSocketAddress } from "../ipc/socket-address";
import { getSocketPath, type SessionRecord } from "../store/record";
import { SECOND } from "../time";
import { findProcess, type ProcessTable } from "./process-table";
import type { ProcessState } from "./types";

/** How long a listing waits for a handshake, before it lists the process as suspended. */
const PROBE_TIMEOUT_MS = 3 * SECOND;
/** How long a handshake counts as evidence that omp's event loop is not blocked. */
const HANDSHAKE_TTL_MS = 4 * SECOND;

/** A connection to a control socket. It stays open, so that it closes when the process dies. */
class Probe {
	state: "pending" | "connected" | "refused" | "closed" = "pending";
	/** Resolves when `state` leaves "pending", or after `PROBE_TIMEOUT_MS`. */
	readonly settled: Promise<void>;
	isSettled = false;
	readonly createdAt = performance.now();
	readonly #socket: Promise<Bun.Socket | undefined>;

	/** `isRenewal` is whether this replaces a recent, successful probe, whose result then holds until this one settles. */
	constructor(
		path: string,
		readonly isRenewal: boolean,
		/** From the last handshake. */
		public unsavedRecord?: SessionRecord,
	) {
		const settlement = Promise.withResolvers<void>();
		const createStateSetter = (state: Probe["state"]) => (): undefined => {
			this.state = state;
			settlement.resolve();
		};
		const chunks: Buffer[] = [];
		const readHandshake = (_: unknown, chunk: Buffer) => {
			chunks.push(Buffer.from(chunk));
			if (!chunk.includes("\n")) return;
			this.unsavedRecord = parseHandshake(Buffer.concat(chunks).toString());
			createStateSetter("connected")();
		};
		const socket = { data: readHandshake, close: createStateSetter("closed") };
		this.#socket = withSocketAddress(path, unix => Bun.connect({ unix, socket })).catch(createStateSetter("refused"));
		this.settled = withTimeout(PROBE_TIMEOUT_MS, settlement.promise).then(() => {
			this.isSettled = true;
		});
	}

	close(): void {
		void this.#socket.then(socket => socket?.end());
	}
}

export class Liveness {
	/** Probes by process key. */
	readonly #probes = new Map<string, Probe>();

	constructor(private readonly dir: string) {}

	async getProcessState(record: SessionRecord, hasSocket: boolean, processes: ProcessTable): Promise<ProcessState> {
		if (record.endedBy !== null) return "gone";
		const ownProcess = findProcess(processes, record.pid, record.updatedAt);
		if (ownProcess?.isSuspended) return "suspended";
		if (!hasSocket) return ownProcess ? "unreachable" : "gone";
		// A starting omp refuses connections between bind and listen, so a refusal is final only once its process is gone.
		if (ownProcess && this.#probes.get(record.key)?.state === "refused") this.#probes.delete(record.key);
		const probe = this.#getProbe(record.key);
		// Awaiting a renewal would let one blocked omp delay the updates of all other sessions.
		if (probe.isRenewal && !probe.isSettled) return "running";
		await probe.settled;
		if (probe.state === "pending") return "suspended";
		return probe.state === "connected" ? "running" : "gone";
	}

	/** Returns the record that the process with `key` could not write to disk, if there is one. */
	async getUnsavedRecord(key: string): Promise<SessionRecord | undefined> {
		const probe = this.#getProbe(key);
		if (probe.isRenewal && !probe.isSettled) return probe.unsavedRecord;
		await probe.settled;
		return probe.state === "connected" ? probe.unsavedRecord : undefined;
	}

	/** Closes every probe whose process key is not in `keys`. */
	closeProbesExcept(keys: Set<string>): void {
		for (const [key, probe] of this.#probes) {
			if (keys.has(key)) continue;
			probe.close();
			this.#probes.delete(key);
		}
	}

	#getProbe(key: string): Probe {
		const cached = this.#probes.get(key);
		const ageMs = cached ? performance.now() - cached.createdAt : 0;
		const isExpired = cached?.state === "connected" && ageMs > HANDSHAKE_TTL_MS;
		if (cached && cached.state !== "closed" && !isExpired) return cached;
		cached?.close();
		const isRenewal = isExpired && ageMs < 2 * HANDSHAKE_TTL_MS;
		const probe = new Probe(getSocketPath(this.dir, key), isRenewal, cached?.unsavedRecord);
		this.#probes.set(key, probe);
		return probe;
	}
}
