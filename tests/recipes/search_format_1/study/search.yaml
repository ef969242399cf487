# recipe: classify
# graph: b66f855059d5120d
data: papers.csv
id: DOI
text:
- Title
label: Topic
links:
- Authors
split: auto
seeds: 1
features:
  name: auto
  max_terms: 5000
  min_documents: 2
  raw: false
  max_link_width: 20000
  num_keywords: 20
  decoding: auto
  prompt: default
  document_noun: text
  max_characters: 6000
  max_failures: 0
  max_keyword_terms: 3000
  keyword_unit: word
  embedding_model: sentence-transformers/all-MiniLM-L6-v2
  embedding_revision: null
  embedding_device: auto
  anchor_ratio: 0.1
  anchor_choice: pagerank
  anchor_terms: keywords
  num_neighbors: 5
  prop_structure: true
  prop_semantic: true
  prop_gate: true
  prop_width: 128
  prop_output: terms
  prop_start: svd
  prop_queries: rotating
  prop_epochs: 50
  prop_patience: 10
  prop_learning_rate: 0.001
  glance_hops: 2
llm:
  name: null
  url: null
  revision: null
  precision: auto
  device: auto
  batch_size: null
  timeout: 300.0
model:
  backbone: gat
  hidden_channels: 16
  num_layers: 2
  heads: 4
  dropout: 0.5
  feature_dropout: 0.8
  dense_feature_dropout: 0.1
  residual: true
  jumping_knowledge: true
  metapaths: null
  max_instances: 32
  learning_rate: 0.01
  weight_decay: 0.0001
  class_balance: 0.5
  weight_averaging: 0.9
trainer:
  devices: 1
  num_nodes: 1
  max_epochs: 8
  patience: 50
  monitor: null
  accelerator: auto
  precision: 32-true
  save_seconds: 10.0
  cuda_graphs: false
batches:
  mode: auto
  size: 512
  neighbors:
  - 5
  - 2
  max_epochs: null
  patience: null
trials: 9
timeout: null
cost_aware: false
study: null
space:
  model.learning_rate: '[0.0001, 0.01, 1e+30]'
  model.weight_decay: 1e-06..0.003 log
  model.dropout: 0.0..0.8
  model.feature_dropout: 0.2..0.9
  model.num_layers: 1..4
  model.class_balance: 0.0..1.0
