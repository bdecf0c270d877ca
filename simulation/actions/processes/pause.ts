import { defineAction } from '../core/action.js';
import { componentOption, onComponent } from '../core/target.js';
import { victimOption, victimsOf } from './victims.js';

export const pause = defineAction({
  description: 'Freezes an instance with SIGSTOP until the fault is healed',
  options: { component: componentOption, instance: victimOption },
  plan: ({ component: name, instance }) => ({
    label: name,
    timing: 'state',
    holdsMs: Infinity,
    async start(activation, ports) {
      const { adapters, processes } = ports;
      // We can send no signal to a process of an attached system, so there its probe blocks it from inside.
      if (adapters.followPause) {
        const delayMs = activation.forMs ?? 0;
        const target = { component: name, instance: instance === 'all' ? undefined : instance };
        activation.onHeal(adapters.followPause(activation.id, delayMs));
        return onComponent(target, 'state', { kind: 'pause', delayMs }).start(activation, ports);
      }
      for (const victim of victimsOf(activation, processes, name, instance)) {
        const resume = await victim.pause();
        if (!resume) return activation.failed(`the signal command of ${victim.instance} failed`);
        activation.onHeal(resume);
        activation.fired({ detail: victim.instance, component: name });
      }
    },
  }),
});
