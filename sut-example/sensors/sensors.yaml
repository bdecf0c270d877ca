# A sensor network, on top of the default metamodel.
name: sensors
version: 1
extends: eventsim

enums:
  Quantity: [temperature, humidity]

classes:
  Gateway:
    extends: Endpoint
    attributes:
      site: string
  Sensor:
    extends: EPA
    attributes:
      measures: { type: Quantity, default: temperature }
      battery: { type: double, description: In percent. }
    constraints:
      - battery >= 20

associations:
  - roles:
      gateway: { class: Gateway, multiplicity: 0..1 }
      sensors: { class: Sensor, multiplicity: '*', contained: true }
