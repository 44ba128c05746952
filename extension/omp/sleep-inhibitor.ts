// Implements `keepAwake`: inhibits idle sleep through omp's native power assertion.

import type { PowerAssertion } from "@oh-my-pi/pi-natives";
import { type Host, runOrLogError } from "./host";

export class SleepInhibitor {
	#isActive = false;
	#assertion?: PowerAssertion;

	constructor(private readonly host: Host) {}

	setActive(isActive: boolean): void {
		if (isActive === this.#isActive) return;
		this.#isActive = isActive;
		this.#assertion?.stop();
		// Starting throws where there is no system bus, as in a container.
		const startAssertion = () =>
			this.host.modules.natives?.PowerAssertion.start({ reason: "Waiting to resume omp", idle: true });
		this.#assertion = isActive ? runOrLogError(this.host, "keep the machine awake", startAssertion) : undefined;
	}
}
