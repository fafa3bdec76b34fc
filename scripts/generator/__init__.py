"""Makes the code and the manual's page of the operations from src/ops/operations.yaml."""
