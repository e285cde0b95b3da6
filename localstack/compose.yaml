services:
  localstack:
    # Pinned: later images ask for an auth token.
    image: localstack/localstack:4.14.0
    environment:
      SERVICES: s3
      DISABLE_EVENTS: "1"
    ports:
      - "127.0.0.1:4566:4566"
