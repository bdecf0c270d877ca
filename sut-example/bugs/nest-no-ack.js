// The bug: NestJS consumes with `noAck` by default, so the broker forgets an order before it has been shipped.
import 'reflect-metadata';
import { writeFile } from 'node:fs/promises';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Ctx, EventPattern, Payload, ServerRMQ } from '@nestjs/microservices';
import { inStore, isFixed } from './shop.js';

class Shipping {
  async ship({ orderId }, context) {
    await writeFile(inStore(orderId), '');
    if (isFixed) context.getChannelRef().ack(context.getMessage());
  }
}

/** NestJS runs on without a consumer once that is cancelled, or its AMQP channel is closed. This exits, and is restarted. */
class ExitingServer extends ServerRMQ {
  setupChannel(channel, callback) {
    channel.on('close', () => process.exit(1));
    channel.on('cancel', () => process.exit(1));
    return super.setupChannel(channel, callback);
  }
}

// JavaScript has no decorators, so they are called as functions.
class Shop {}
Payload()(Shipping.prototype, 'ship', 0);
Ctx()(Shipping.prototype, 'ship', 1);
EventPattern('ordered')(
  Shipping.prototype,
  'ship',
  Object.getOwnPropertyDescriptor(Shipping.prototype, 'ship'),
);
Controller()(Shipping);
Module({ controllers: [Shipping] })(Shop);

const strategy = new ExitingServer({
  urls: [process.env.AMQP_URL ?? 'amqp://localhost'],
  queue: 'orders',
  socketOptions: { reconnectTimeInSeconds: 0.2, connectionOptions: { noDelay: true } },
  ...(isFixed && { noAck: false }),
});
await (await NestFactory.createMicroservice(Shop, { strategy, logger: ['error'] })).listen();
