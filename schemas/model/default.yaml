# The metamodel of Strasser (TU Wien, 2014), reconstructed from its text, with the attributes that the Tool fills in.
# The descriptions are part of every stored metamodel that extends this one. If one changes, a user who uploads an
# unchanged metamodel again is refused, because it no longer equals the stored version.
name: eventsim
version: 1
description: Any event-based system. The Tool keeps components as EPAs, instances as Machines, and channels as Channels.

enums:
  ChannelKind: [direct, eventBus]

interfaces:
  ISubscription:
    description: A producer, which others subscribe to.
    contains:
      subscribers: Subscription*
  INotification:
    description: A consumer, which is notified of events.
    contains:
      subscriptions: Subscription*

classes:
  Type:
    attributes:
      name: string
  Property:
    attributes:
      name: string
      value: json?
    references:
      type: Type?
  Event:
    abstract: true
    attributes:
      time: timestamp
    references:
      source: Endpoint?
      destination: Endpoint?
      type: Type?
    contains:
      properties: Property*
  SimpleEvent:
    extends: Event
  ComplexEvent:
    extends: Event
    references:
      members: Event+
  Correlation:
    attributes:
      condition: string
    references:
      events: Event*

  EPN:
    description: An event processing network.
    attributes:
      name: string
    contains:
      epas: EPA*
      utilityServices: UtilityService*
      processDefinition: ProcessDefinition?
  ProcessDefinition:
    attributes:
      name: string
    contains:
      instances: ProcessInstance*
  ProcessInstance:
    references:
      events: Event*

  Endpoint:
    attributes:
      address: string?
      host: string?
      port: int?
  UtilityService:
    extends: Endpoint
    attributes:
      name: string
  EPA:
    description: An event processing agent, or worker.
    extends: Endpoint
    implements: [ISubscription, INotification]
    attributes:
      name: string
      hasAdapter:
        type: boolean
        default: false
        description: Its heartbeats have been heard, so `machines` is known.
    references:
      machines: Machine*
      dependsOn: EPA*
    contains:
      states: { type: State*, description: One for each machine. }
      inputBuffers: Buffer*
      outputBuffers: Buffer*
      operator: Operator?
      inputRouter: Router?
      outputRouter: Router?
  Machine:
    description: Where an EPA runs. For the Tool, one component in one start of one process.
    attributes:
      name: string
      host: string?
      pid: int?
      component: string?
      incarnation: string?
      adapter: string?
      queues: { type: string*, description: Those that it consumes. }
  State:
    attributes:
      values: json
    references:
      machine: Machine?
  Buffer:
    attributes:
      name: string
      size: int
      capacity: int?
    references:
      machine: Machine?
  Operator:
    attributes:
      name: string
    contains:
      function: Function?
  Function:
    attributes:
      name: string
      expression: string?
  Router:
    attributes:
      condition: string?
    references:
      channels: Channel*

  Channel:
    attributes:
      kind: { type: ChannelKind, default: direct }
      exchange: string?
      queue: string?
    references:
      endpoints: { type: Endpoint 2..*, description: 'The sender, and then those that it reaches.' }
  EventBus:
    attributes:
      name: string
    contains:
      channels: Channel*
  Subscription:
    attributes:
      filter: string?
      queue: string?
      expiresAt: timestamp?
    references:
      consumer: INotification

  Violation:
    description: A constraint that has been false for longer than its grace. It is removed when it holds again.
    attributes:
      expression: string
      component: { type: string?, description: 'For a constraint of a component.' }
      element: { type: string?, description: 'For a constraint of a class, the id of the element.' }
      since: timestamp
      observed: json
  Situation:
    description: What a detector has found, for as long as it lasts.
    attributes:
      name: string
      since: timestamp
      key: json
      values: json
      action: string?
