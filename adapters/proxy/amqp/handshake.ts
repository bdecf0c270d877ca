import { Method } from '../../../rabbitmq/model/methods.js';
import type { Admission } from './guest.js';
import type { Frame } from './wire/frames.js';
import {
  type Hello,
  type Login,
  readStartOk,
  readTuning,
  withFrameMax,
  withLogin,
} from './wire/handshake.js';

export const greatestFrameMax = 2 ** 27;
export const firstFrameMax = 131_072;
/** AMQP allows frames of 4,096 bytes, which older clients ask for. RabbitMQ 4.1 and later refuse less than 8,192. */
const leastFrameMax = { ofProtocol: 4096, ofBroker: 8192 };

/** Thrown when the proxy itself refuses a client's login. */
export class LoginRefusal extends Error {}

/** Follows what a client and the broker agree on as their connection opens. */
export class Handshake {
  hello: Hello | undefined;
  /** The frame size that the client asked for. The broker may have been told a greater one. */
  frameMax = firstFrameMax;
  heartbeatMs = 0;
  /**
   * RabbitMQ refuses some steps of the handshake by hanging up without a reply. This is what a hang-up would mean now.
   */
  meaningOfHangUp: string | undefined;
  readonly #admit: (login: Login) => Admission;
  #offeredFrameMax = 0;

  constructor(admit: (login: Login) => Admission) {
    this.#admit = admit;
  }

  /** Takes a method of the connection itself, and returns the frame to pass on. */
  follow(method: number, frame: Frame): Frame {
    if (method === Method.startOk) return this.#logIn(frame);
    if (method === Method.tuneOk) return this.#tune(frame);
    if (method === Method.tune) this.#offeredFrameMax = readTuning(frame).frameMax;
    if (method === Method.tune || method === Method.openOk) this.meaningOfHangUp = undefined;
    return frame;
  }

  #logIn(frame: Frame): Frame {
    const { hello, login } = readStartOk(frame);
    this.hello = hello;
    const admission = this.#admit(login);
    if ('refusal' in admission) throw new LoginRefusal(admission.refusal);
    this.meaningOfHangUp = 'the broker hung up on its login. Check the user and the password';
    return admission.login ? withLogin(frame, admission.login) : frame;
  }

  #tune(frame: Frame): Frame {
    const { frameMax, heartbeatMs } = readTuning(frame);
    this.frameMax = Math.min(frameMax || greatestFrameMax, greatestFrameMax);
    this.heartbeatMs = heartbeatMs;
    this.meaningOfHangUp = `the broker hung up when it asked for a frame_max of ${frameMax}. Check that, and its channel_max`;
    const raised = Math.min(leastFrameMax.ofBroker, this.#offeredFrameMax || Infinity);
    return frameMax >= leastFrameMax.ofProtocol && frameMax < raised ? withFrameMax(frame, raised) : frame;
  }
}
