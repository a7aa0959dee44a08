#include "autotune/search/gaussian_process.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

namespace autotune {
namespace {

using Eigen::Index;

// The weights start here, and are held to within a factor of about e of it unless the
// measurements insist.
constexpr double kUsualWeight = 0.1;
constexpr double kUsualNoise = 0.02;
constexpr int kFitSteps = 6;
// The mean speed is unknown too: the configs that were measured are no fair sample.
constexpr float kMeanVariance = 1;
// Turns any gap between two values of a knob into 1.
constexpr float kAnyGap = 1e9;

Eigen::VectorXd UsualLogWeights(Index knobs) {
  Eigen::VectorXd usual = Eigen::VectorXd::Constant(2 * knobs + 1, std::log(kUsualWeight));
  usual[2 * knobs] = std::log(kUsualNoise);
  return usual;
}

// The result has one row for each pair of points, in the order of a lower triangle's rows.
Eigen::MatrixXd GapsOf(const Points& points) {
  const Index count = points.rows();
  Eigen::MatrixXd gaps(count * (count - 1) / 2, 2 * points.cols());
  for (Index knob = 0; knob < points.cols(); ++knob) {
    for (Index i = 1, pair = 0; i < count; pair += i++) {
      const auto gap = (points.col(knob).head(i).array() - points(i, knob)).abs();
      gaps.col(2 * knob).segment(pair, i) = (gap * kAnyGap).min(1.0F).cast<double>();
      gaps.col(2 * knob + 1).segment(pair, i) = gap.cast<double>();
    }
  }
  return gaps;
}

// Returns the slope of the speeds' log likelihood by each log weight, at the likeliest scale.
Eigen::VectorXd SlopesOf(const Eigen::MatrixXd& gaps, const Eigen::VectorXd& speeds,
                         const Eigen::VectorXd& weights) {
  const Index count = speeds.size();
  const Index noise = gaps.cols();
  Eigen::VectorXd pairs = (-gaps * weights.head(noise)).array().exp();
  Eigen::MatrixXd covariances = Eigen::MatrixXd::Identity(count, count) * (1 + weights[noise]);
  for (Index i = 1, pair = 0; i < count; pair += i++)
    covariances.row(i).head(i) = pairs.segment(pair, i);
  covariances.array() += kMeanVariance;

  const Eigen::MatrixXd inverse = covariances.llt().solve(Eigen::MatrixXd::Identity(count, count));
  const Eigen::VectorXd solved = inverse * speeds;
  const double scale = std::max(speeds.dot(solved) / static_cast<double>(count), 1e-9);
  const Eigen::MatrixXd surprise = solved * solved.transpose() / scale - inverse;
  for (Index i = 1, pair = 0; i < count; pair += i++)
    pairs.segment(pair, i).array() *= -surprise.col(i).head(i).array();
  Eigen::VectorXd slopes(noise + 1);
  slopes << gaps.transpose() * pairs, surprise.trace() / 2;
  return slopes.cwiseProduct(weights);
}

}  // namespace

Covariance::Covariance(Index knobs) : log_weights(UsualLogWeights(knobs)) {}

// Only the sign of each slope is used, and a step halves when it turns, so no rate has to be
// chosen.
void Covariance::Fit(const Points& points, const Eigen::VectorXf& speeds) {
  const Eigen::MatrixXd gaps = GapsOf(points);
  const Eigen::VectorXd usual = UsualLogWeights(points.cols());
  Eigen::ArrayXd steps = Eigen::ArrayXd::Constant(usual.size(), 0.3);
  Eigen::ArrayXd earlier = Eigen::ArrayXd::Zero(usual.size());
  for (int step = 0; step < kFitSteps; ++step) {
    const Eigen::ArrayXd signs =
        (SlopesOf(gaps, speeds.cast<double>(), log_weights.array().exp()) - (log_weights - usual))
            .array()
            .sign();
    steps = (signs * earlier < 0).select(steps / 2, steps);
    log_weights.array() += steps * signs;
    earlier = signs;
  }
}

GaussianProcess::GaussianProcess(const Covariance& covariance, Points pool, Index most_points)
    : weights_(covariance.log_weights.array().exp().cast<float>()),
      pool_(std::move(pool)),
      points_(most_points, pool_.cols()),
      factor_(Eigen::MatrixXf::Zero(most_points, most_points)),
      projections_(pool_.rows(), most_points),
      variances_(Eigen::VectorXf::Constant(pool_.rows(), 1 + kMeanVariance)) {}

Eigen::VectorXf GaussianProcess::Covariances(const Eigen::Ref<const Points>& points,
                                             const Eigen::RowVectorXf& other) const {
  Eigen::ArrayXf distances = Eigen::ArrayXf::Zero(points.rows());
  for (Index knob = 0; knob < points.cols(); ++knob) {
    const auto gap = (points.col(knob).array() - other[knob]).abs();
    distances += weights_[2 * knob] * (gap * kAnyGap).min(1.0F) + weights_[2 * knob + 1] * gap;
  }
  return (-distances).exp() + kMeanVariance;
}

void GaussianProcess::Add(const Points& points) {
  const Index before = count_;
  const Index added = points.rows();
  const float variance = 1 + kMeanVariance + weights_[weights_.size() - 1];
  for (const auto& point : points.rowwise()) {
    const Eigen::VectorXf row = factor_.topLeftCorner(count_, count_)
                                    .triangularView<Eigen::Lower>()
                                    .solve(Covariances(points_.topRows(count_), point));
    factor_.row(count_).head(count_) = row;
    // Rounding could take it below 0.
    factor_(count_, count_) = std::sqrt(std::max(variance - row.squaredNorm(), 1e-4F));
    projections_.col(count_) = Covariances(pool_, point);
    points_.row(count_++) = point;
  }
  auto fresh = projections_.middleCols(before, added);
  fresh.noalias() -=
      projections_.leftCols(before) * factor_.block(before, 0, added, before).transpose();
  factor_.block(before, before, added, added)
      .transpose()
      .triangularView<Eigen::Upper>()
      .solveInPlace<Eigen::OnTheRight>(fresh);
  for (const auto& column : fresh.colwise()) variances_ -= column.cwiseAbs2();
}

Eigen::VectorXf GaussianProcess::UpperBounds(const Eigen::VectorXf& speeds,
                                             float deviations) const {
  const Index count = speeds.size();
  const Eigen::VectorXf solved =
      factor_.topLeftCorner(count, count).triangularView<Eigen::Lower>().solve(speeds);
  const float scale = solved.norm() / std::sqrt(static_cast<float>(count));
  return projections_.leftCols(count) * solved +
         deviations * scale * variances_.cwiseMax(0.0F).cwiseSqrt();
}

}  // namespace autotune
