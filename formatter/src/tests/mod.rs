mod avro;
mod avro_model;
mod envelopes;
mod evolution;
mod support;
